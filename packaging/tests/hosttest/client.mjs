// Connects an official TypeScript client as its one argument says, and prints the protocol version.
// It then makes the tool call on each line of its input, and prints each result on a line.
import { createInterface } from "node:readline";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const { library, protocol, url, token, command, form } = JSON.parse(process.argv[2]);
const modules = {
  client: ["client", "client/stdio"],
  sdk: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js", "sdk/types.js"],
};
const mcp = Object.assign({}, ...(await Promise.all(modules[library].map((name) => import(`@modelcontextprotocol/${name}`)))));

const client = new mcp.Client(
  { name: "hosttest", version: "1" },
  { capabilities: form ? { elicitation: { form: {} } } : {}, versionNegotiation: { mode: protocol >= "2026" ? { pin: protocol } : "legacy" } },
);
if (form) {
  // The user picks the choice whose title is `form`.
  client.setRequestHandler(library === "sdk" ? mcp.ElicitRequestSchema : "elicitation/create", ({ params: { requestedSchema } }) => {
    const [name] = requestedSchema.required;
    return { action: "accept", content: { [name]: requestedSchema.properties[name].oneOf.find((c) => c.title === form).const } };
  });
}
const transport = url
  ? new mcp.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
  : new mcp.StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env });
// The first version of the library tells only the transport what it negotiated.
let negotiated;
const tell = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (version) => {
  negotiated = version;
  tell?.(version);
};
await client.connect(transport);
// From here on the client validates results against the output schemas in this list.
const { tools } = await client.listTools();
console.log(JSON.stringify(client.getNegotiatedProtocolVersion?.() ?? negotiated));

const validator = new AjvJsonSchemaValidator();
for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  const { isError, structuredContent } = await client.callTool(call);
  // Not every client checks refusals, so this does.
  const { valid, errorMessage } = validator.getValidator(tools.find((t) => t.name === call.name).outputSchema)(structuredContent);
  if (!valid) throw new Error(`${call.name} does not fit its output schema: ${errorMessage}`);
  console.log(JSON.stringify({ isError, structuredContent }));
}
await client.close();
