// The host's page: the AppBridge around a sandboxed frame. card_host.js provides callTool and message.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

window.mount = async (html) => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; border: 0";
  document.body.append(frame);
  const bridge = new AppBridge(null, { name: "hosttest", version: "1" }, { serverTools: {}, message: { text: {} } }, { hostContext: { theme: "light" } });
  window.bridge = bridge;
  window.cancelledCalls = 0;
  bridge.oncalltool = (params, context) => {
    context.mcpReq.signal.addEventListener("abort", () => window.cancelledCalls++);
    return window.callTool(params);
  };
  bridge.onmessage = (params) => window.message(params);
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  await initialized;
};
