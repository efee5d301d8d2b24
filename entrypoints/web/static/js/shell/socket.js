// The owner's live events. After a break it asks for all since the last one that it heard.
import { api, queryOf } from "../lib/api.js";
import { boot } from "../lib/boot.js";

const LONGEST_WAIT_MS = 10_000;

export function listen(onEvent, onConnection) {
  let since = boot.now;
  let failures = 0;

  function connect() {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/api/events${queryOf({ since })}`);
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      since = event.at ?? since;
      if (event.type === "ready") {
        failures = 0;
        onConnection(true);
      }
      onEvent(event);
    };
    socket.onclose = () => {
      if (failures > 0) onConnection(false);
      // A refused socket does not say why. If we are signed out, this leads to the sign-in page.
      // A new role closes it too, and needs other pages.
      api.get("/api/me").then(({ role }) => role === boot.me.role || location.assign("/email"), () => {});
      setTimeout(connect, Math.min(LONGEST_WAIT_MS, 400 * 2 ** failures++) * (0.75 + Math.random() / 2));
    };
  }
  connect();
}
