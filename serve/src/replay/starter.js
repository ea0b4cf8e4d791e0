// Starts Webrecorder's service worker, and shows the page that this one's fragment names.

const orders = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const name = `c${orders.ticket.split("/").at(-1)}`.replace(/\W/g, "-");

/** @returns {Promise<void>} */
async function startWorker() {
  const workers = navigator.serviceWorker;
  await workers.register("/sw.js");
  if (!workers.controller && !(await workers.getRegistration())?.active) {
    await new Promise((resolve) => workers.addEventListener("controllerchange", resolve));
  }
  const added = new Promise((resolve) => {
    workers.onmessage = (event) => event.data.msg_type === "collAdded" && resolve(undefined);
  });
  (await workers.ready).active?.postMessage({
    msg_type: "addColl",
    name,
    type: "live",
    file: { sourceUrl: "proxy:" },
    extraConfig: { isLive: false, archivePrefix: `${orders.ticket}/`, csp: orders.policy },
  });
  await added;
}

/**
 * Tells the bar, which is on the other origin, what the reader has moved on to.
 * @param {HTMLIFrameElement} frame
 */
function report(frame) {
  const [, time, url] = frame.contentWindow?.location.href.match(/\/(\d+)[a-z]+_\/(.*)/) ?? [];
  // The address has only the time that was asked for, and the worker notes the one that it got.
  const got = Reflect.get(frame.contentWindow ?? {}, "wbinfo")?.timestamp;
  parent.postMessage({ time: got ?? time, url }, "*");
}

try {
  await startWorker();
  const frame = document.createElement("iframe");
  // By this name the worker's scripts know the archived site's own top window.
  frame.name = "___wb_replay_top_frame";
  frame.title = "The archived page";
  frame.src = `/w/${name}/${orders.time}mp_/${orders.url}`;
  frame.addEventListener("load", () => frame.addEventListener("load", () => report(frame)), { once: true });
  document.body.append(frame);
} catch (error) {
  document.body.textContent = `Scripts need a browser that allows service workers, and HTTPS or localhost. (${error})`;
}
