// The few things that our pages cannot do without a script. Each page works without them.

// After Back, a browser would keep what was last typed, and not what these results are for.
addEventListener("pageshow", (event) => event.persisted && document.querySelectorAll("form").forEach((form) => form.reset()));

// On a phone, open facets would push the hits off the screen.
if (matchMedia("(max-width: 700px)").matches) document.querySelector("details.facets")?.removeAttribute("open");

for (const button of document.querySelectorAll("button[data-copies]")) {
  button.removeAttribute("hidden");
  button.addEventListener("click", () => {
    const source = document.getElementById(button.getAttribute("data-copies") ?? "");
    getSelection()?.selectAllChildren(source ?? button);
    // Unlike the clipboard API, this works over plain HTTP too.
    button.textContent = document.execCommand("copy") ? "Copied" : "Copy";
  });
}

// The server never sees a fragment, and so cannot pass it on.
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.matches(".same-place")) target.hash = location.hash;
});

/**
 * A frame is printed only as far as it shows, so for printing it gets the size of its page.
 * @param {HTMLIFrameElement} frame
 * @param {() => void} stretch
 */
function printWhole(frame, stretch) {
  addEventListener("beforeprint", stretch);
  addEventListener("afterprint", () => frame.removeAttribute("style"));
}

const archived = document.querySelector("iframe#archived");
if (archived instanceof HTMLIFrameElement) {
  const followFragment = () => archived.contentWindow?.location.replace(archived.src.split("#")[0] + location.hash);
  if (location.hash) followFragment();
  addEventListener("hashchange", followFragment);
  archived.addEventListener("load", () => document.activeElement === document.body && archived.focus());
  printWhole(archived, () => {
    const root = archived.contentDocument?.documentElement;
    if (!root) return;
    // About the width of a sheet. A browser shrinks a page that needs more.
    archived.style.width = "700px";
    archived.style.width = `${root.scrollWidth}px`;
    archived.style.height = `${Math.max(root.scrollHeight, root.querySelector("body")?.scrollHeight ?? 0) + 20}px`;
  });
}

const scripted = document.querySelector("iframe#scripted");
if (scripted instanceof HTMLIFrameElement) {
  const followFragment = () => scripted.contentWindow?.location.replace(`${scripted.src}&fragment=${encodeURIComponent(location.hash)}`);
  if (location.hash) followFragment();
  addEventListener("hashchange", followFragment);
  let height = 0;
  printWhole(scripted, () => Object.assign(scripted.style, { width: `${scripted.clientWidth}px`, height: `${height + 20}px` }));

  // Archived scripts can forge these messages, so one only names a capture, and the server says what that is.
  let messages = 0;
  addEventListener("message", async ({ source, data }) => {
    if (source !== scripted.contentWindow) return;
    if (Number.isFinite(data?.height)) height = data.height;
    if (!/^\d{4,14}(~[0-9a-f]+)?$/.test(data?.route) || !/^https?:\/\//.test(data.url)) return;
    const pathOf = (modifier = "") => `${location.origin}${scripted.dataset.root}/${data.route}${modifier}/${encodeURIComponent(data.url)}`;
    const fragment = String(data.fragment).startsWith("#") ? data.fragment : "";
    // Without scripts, the server shows any kind of file, and says why a page is missing.
    if (data.is_page !== "true") return location.replace(pathOf() + fragment);
    const number = ++messages;
    const page = new DOMParser().parseFromString(await (await fetch(pathOf("sc_"))).text(), "text/html");
    const bar = page.getElementById("warcstore-banner");
    if (!bar || number !== messages) return;
    document.getElementById("warcstore-banner")?.replaceWith(bar);
    document.title = page.title;
    history.replaceState(null, "", bar.dataset.path + fragment);
  });
}
