// A real child process whose protocol is spoken by the test: it joins its pipes to a port on loopback.
import { connect } from "node:net";

const [port, ...args] = process.argv.slice(2);
const socket = connect({ port: Number(port), host: "127.0.0.1", noDelay: true });
socket.write(`${JSON.stringify({ pid: process.pid, args, env: process.env })}\n`);
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("error", () => process.exit(3));
socket.on("end", () => process.stdout.write("", () => process.exit(process.stdin.readableEnded ? 0 : 3)));
