// The few things that our pages cannot do without a script. Each page works without them.

// After Back, a browser would keep what was last typed, and not what these results are for.
addEventListener("pageshow", (event) => event.persisted && document.querySelectorAll("form").forEach((form) => form.reset()));

for (const button of document.querySelectorAll("button[data-copies]")) {
  button.removeAttribute("hidden");
  button.addEventListener("click", () => {
    const source = document.getElementById(button.getAttribute("data-copies") ?? "");
    getSelection()?.selectAllChildren(source ?? button);
    // Unlike the clipboard API, this works over plain HTTP too.
    button.textContent = document.execCommand("copy") ? "Copied" : "Copy";
  });
}

const archived = document.querySelector("iframe#archived");
if (archived instanceof HTMLIFrameElement) {
  // The server never sees a fragment, and so cannot pass it on.
  const followFragment = () => archived.contentWindow?.location.replace(archived.src.split("#")[0] + location.hash);
  if (location.hash) followFragment();
  addEventListener("hashchange", followFragment);
  archived.addEventListener("load", () => document.activeElement === document.body && archived.focus());
}

const scripted = document.querySelector("iframe#scripted");
if (scripted instanceof HTMLIFrameElement) {
  // Archived scripts can forge this message, so it only names a capture, and the server says what that is.
  addEventListener("message", async ({ source, data }) => {
    if (source !== scripted.contentWindow || !/^\d{4,14}$/.test(data?.time) || !/^https?:\/\//.test(data.url)) return;
    const answer = await fetch(`${location.origin}${scripted.dataset.root}/${data.time}sc_/${encodeURIComponent(data.url)}`);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const bar = page.getElementById("warcstore-banner");
    if (bar) {
      document.getElementById("warcstore-banner")?.replaceWith(bar);
      document.title = page.title;
      history.replaceState(null, "", bar.dataset.path);
    } else {
      document.querySelector("#warcstore-banner .what")?.replaceChildren("Not captured");
    }
  });
}
