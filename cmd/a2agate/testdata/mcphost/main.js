// An MCP host that a test drives: one JSON order a line on standard input, and one JSON answer a line on standard output.
import { createInterface } from 'node:readline';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

let client, transport;
let forms = []; // what the user will do with the next forms
let faults = []; // whatever the client couldn't read, such as a stray line of output
let changed; // settles once a changed list of tools has word of every card

const orders = {
  async connect({ args, env, version, elicits }) {
    const modern = version >= '2026';
    let onChanged;
    changed = new Promise((resolve) => {
      onChanged = (_, tools) => tools?.every((tool) => !tool.description.includes('not arrived')) && resolve(tools);
    });
    client = new Client({ name: 'host', version: '1' }, {
      capabilities: elicits ? { elicitation: { form: {} } } : {},
      ...(modern ? { versionNegotiation: { mode: { pin: version } } } : { supportedProtocolVersions: [version] }),
      listChanged: { tools: { debounceMs: 0, onChanged } },
    });
    if (elicits) {
      client.setRequestHandler('elicitation/create', () => forms.shift());
    }
    client.onerror = (error) => faults.push(String(error));
    transport = new StdioClientTransport({ command: 'a2agate', args, env });
    await client.connect(transport);
    return { version: client.getNegotiatedProtocolVersion() };
  },
  list: async () => ({ tools: (await client.listTools()).tools }),
  changed: async () => ({ tools: await changed }),
  async call({ name, args, timeout, answers }) {
    forms = answers ?? [];
    const progress = [];
    const result = await client.callTool({ name, arguments: args }, { timeout, onprogress: (p) => progress.push(p.progress) });
    return { result, progress };
  },
  async kill() {
    const closed = new Promise((resolve) => (client.onclose = resolve));
    process.kill(transport.pid, 'SIGKILL');
    await closed;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line);
  const answer = await orders[order.do](order).catch((error) => ({ error: String(error) }));
  console.log(JSON.stringify({ ...answer, faults: faults.splice(0) }));
}
await client?.close();
