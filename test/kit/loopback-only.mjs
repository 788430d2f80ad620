// A preload for servers that listen on every address: binds them to a free loopback port, and tells the parent.
import { Server } from "node:http";
import net from "node:net";

Server.prototype.listen = function (_port, onListening) {
  this.once("listening", () => process.send(this.address().port));
  return net.Server.prototype.listen.call(this, 0, "127.0.0.1", onListening);
};
