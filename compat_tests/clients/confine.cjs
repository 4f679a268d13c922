// Ends the program if it turns to any address but that of OPENAI_BASE_URL.
const net = require("node:net");

const server = new URL(process.env.OPENAI_BASE_URL);
const allowedHost = server.hostname.replace(/^\[|\]$/g, "");
const allowedPort = Number(server.port || (server.protocol === "https:" ? 443 : 80));
const connect = net.Socket.prototype.connect;

net.Socket.prototype.connect = function (...given) {
  const { host, port } = given.flat()[0];
  if (host !== allowedHost || Number(port) !== allowedPort) {
    console.error(`Refused a connection to ${host}:${port}`);
    process.exit(1);
  }
  return connect.apply(this, given);
};
