// A loopback OTLP receiver for the JavaScript engines' recordings.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";

// What describes the machine, and not the run.
const PRIVATE = /^(host|process|os|code)\.|stack/i;

export function collect(port) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await Array.fromAsync(request));
    requests.push(body);
    const type = request.headers["content-type"] ?? "text/plain";
    response.writeHead(200, { "content-type": type }).end(type.includes("json") ? "{}" : "");
  }).listen(port, "127.0.0.1");
  return {
    save(path) {
      const bodies = requests.splice(0);
      // Protobuf requests in a row are one request.
      const lines = () => bodies.map((body) => scrubbed(JSON.parse(body)) + "\n").join("");
      writeFileSync(path, path.endsWith(".pb") ? Buffer.concat(bodies) : lines());
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export function scrubbed(value) {
  return JSON.stringify(value, (key, each) => {
    if (["stack", "headers", "resumeToken"].includes(key)) return undefined;
    return key === "attributes" ? each.filter((attribute) => !PRIVATE.test(attribute.key)) : each;
  });
}
