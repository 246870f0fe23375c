"use strict";
// This runs before viser's own script. Users' text is read from attributes, and stays text.
{
  const meta = (name) => document.querySelector(`meta[name=fibril-sim-${name}]`);
  const [title, headline] = [meta("title").content, meta("headline")];
  if (matchMedia("(prefers-color-scheme: dark)").matches && !location.search) {
    history.replaceState(null, "", `?darkMode${location.hash}`);
  }
  // Only the offline page has a headline. Its timeline opens at the failure, or at #t=SECONDS.
  const open = (field) => {
    const start = new URLSearchParams(location.hash.slice(1)).get("t") ?? headline.dataset.start;
    if (start) {
      Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, start);
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
    const banner = Object.assign(document.createElement("h1"), { id: "headline", textContent: headline.content });
    banner.style = "position: fixed; top: 0; z-index: 9; margin: 0; padding: 8px 12px; font: 600 16px system-ui; overflow-wrap: anywhere; pointer-events: none; color: CanvasText; background: color-mix(in srgb, Canvas 80%, transparent)";
    document.body.append(banner);
  };
  const timer = setInterval(() => {
    const field = document.querySelector(headline ? "input[inputmode=decimal]" : "canvas");
    if (!field) return;
    clearInterval(timer);
    document.title = title;
    if (headline) open(field);
  }, 50);
}
