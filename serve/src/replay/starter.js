// Starts Webrecorder's service worker, and shows the page that this one's fragment names.

/** @returns {Record<string, string>} */
const readOrders = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const orders = readOrders();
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
 * @param {Window} shown
 */
function report(shown) {
  const [, time, url] = shown.location.href.split("#")[0].match(/\/(\d+)[a-z]+_\/(.*)/) ?? [];
  if (!time) return;
  // The server names its capture in a comment. If a script has written over that, the worker still knows the time that it got.
  const label = shown.document.firstChild?.nodeValue?.match(/^warcstore (\S+)/)?.[1];
  const got = Reflect.get(shown, "wbinfo")?.timestamp;
  const facts = label ? Object.fromEntries(new URLSearchParams(label)) : { route: got ?? time, url, is_page: String(Boolean(got)) };
  parent.postMessage({ ...facts, fragment: shown.location.hash }, "*");
}

try {
  await startWorker();
  const frame = document.createElement("iframe");
  // By this name the worker's scripts know the archived site's own top window.
  frame.name = "___wb_replay_top_frame";
  frame.title = "The archived page";
  frame.src = `/w/${name}/${orders.time}mp_/${orders.url}${readOrders().fragment ?? ""}`;
  frame.addEventListener("load", () => {
    const shown = frame.contentWindow;
    if (!shown) return;
    report(shown);
    shown.addEventListener("hashchange", () => report(shown));
    // The page above cannot measure this one, and must know its height to print it.
    const root = shown.document.documentElement;
    new ResizeObserver(() => parent.postMessage({ height: root.scrollHeight }, "*")).observe(shown.document.body ?? root);
  });
  addEventListener("hashchange", () => {
    const shown = frame.contentWindow;
    shown?.location.replace(shown.location.href.split("#")[0] + (readOrders().fragment || "#"));
  });
  document.body.append(frame);
} catch (error) {
  document.body.textContent = `Scripts need a browser that allows service workers, and HTTPS or localhost. (${error})`;
}
