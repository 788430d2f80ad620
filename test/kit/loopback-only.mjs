// A preload for servers that listen on every address: binds them to loopback. A forked one takes a free port, and
// tells its parent which.
import { Server } from "node:http";
import net from "node:net";

Server.prototype.listen = function (port, onListening) {
  this.once("listening", () => process.send?.(this.address().port));
  return net.Server.prototype.listen.call(this, process.send ? 0 : port, "127.0.0.1", onListening);
};
