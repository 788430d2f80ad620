// The baseline for notifications: holds streams open, and writes to all of them on SIGHUP.
// node plain-streams.js PORT
import http from "node:http";
import { ACKNOWLEDGED } from "../../test/kit/messages.js";
import { EVENT_STREAM, LIST_CHANGED, subscriptionEvent } from "../protocol.js";

const streams = new Set<http.ServerResponse>();

http
  .createServer((request, response) => {
    request.resume();
    streams.add(response.on("close", () => streams.delete(response)));
    response.writeHead(200, EVENT_STREAM).write(subscriptionEvent(1, ACKNOWLEDGED));
  })
  .listen(Number(process.argv[2]), "127.0.0.1");

process.on("SIGHUP", () => {
  const news = subscriptionEvent(1, LIST_CHANGED);
  for (const stream of streams) stream.write(news);
});
