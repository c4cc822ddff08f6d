// This keeps the page of an incident up to date for as long as the incident can change. It asks for the
// same page again, and swaps the parts that are marked data-live, so that what is being typed stays.
"use strict";

(() => {
  const partsOf = (page) => [...page.querySelectorAll("[data-live]")];
  const everySeconds = (page) => Number(page.querySelector("[data-refresh]")?.dataset.refresh ?? 0);
  const warning = document.querySelector("#stale");
  let shown = partsOf(document).map((part) => part.outerHTML);

  // Someone may be copying a command, or choosing from a menu.
  const inUse = (part) => {
    const selection = getSelection();
    return !selection.isCollapsed && selection.containsNode(part, true) || part.matches("select:focus");
  };

  const swap = (part, fresh) => {
    const links = (within) => [...within.querySelectorAll("a")];
    const focused = links(part).indexOf(document.activeElement);
    if (part.matches("select")) fresh.value = part.value;
    const folds = part.querySelectorAll("details");
    fresh.querySelectorAll("details").forEach((fold, i) => { fold.open = folds[i]?.open ?? fold.open; });
    part.replaceWith(fresh);
    links(fresh)[focused]?.focus({preventScroll: true});
  };

  const show = (page) => {
    const parts = partsOf(document), fresh = partsOf(page);
    if (parts.length !== fresh.length) return location.reload();
    document.title = page.title;
    fresh.forEach((part, i) => {
      const html = part.outerHTML;
      if (html === shown[i] || inUse(parts[i])) return;
      shown[i] = html;
      swap(parts[i], part);
    });
  };

  const refresh = async () => {
    const began = performance.now();
    if (!document.hidden) {
      try {
        const reply = await fetch(location.href, {signal: AbortSignal.timeout(60_000)});
        if (reply.status === 401) return location.reload();
        if (!reply.ok) throw new Error(reply.statusText);
        show(new DOMParser().parseFromString(await reply.text(), "text/html"));
        warning.hidden = true;
      } catch {
        warning.hidden = false;
      }
    }
    // A large incident is asked for less often, so that open pages take little of the daemon's time.
    if (everySeconds(document) > 0) setTimeout(refresh, Math.max(1000 * everySeconds(document), 10 * (performance.now() - began)));
  };
  setTimeout(refresh, 1000 * everySeconds(document));
})();
