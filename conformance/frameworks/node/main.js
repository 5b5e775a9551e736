// Usage: node main.js FRAMEWORK URL. Serves on the listener that is file 3, with URL in
// the card, until standard input closes.
import net from "node:net";

net.Socket.prototype.connect = () => {
  console.error(new Error("the agent tried to make a connection"));
  process.exit(1);
};

const [framework, url] = process.argv.slice(2);
const { createApp } = await import(`./${framework}.js`);
(await createApp(url)).listen({ fd: 3 });
process.stdin.on("end", () => process.exit()).resume();
