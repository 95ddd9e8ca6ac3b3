// Keeps a page fresh: asks for it again, and replaces each part marked data-live that differs.

const focusable = "a, canvas, [tabindex], summary";

// prepare is given each new document, and changed is called once a part of it has been taken.
export function keepFresh(prepare, changed) {
  const sent = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
  prepare(document);
  changed();
  const every = 1000 * document.body.dataset.refresh;
  if (!every) return;
  const pause = document.getElementById("pause");
  const stale = document.getElementById("stale");
  const paused = () => pause.ariaPressed === "true";
  let timer, asking;

  function take(page) {
    const fresh = [...page.querySelectorAll("[data-live]")].filter((part) => sent.get(part.id) !== part.innerHTML);
    for (const part of fresh) {
      const old = document.getElementById(part.id);
      // Text that is being copied stays where it is.
      if (!old || (!getSelection().isCollapsed && getSelection().containsNode(old, true))) continue;
      sent.set(part.id, part.innerHTML);
      prepare(part);
      replace(old, part);
    }
    changed();
  }

  async function ask() {
    if (asking) return;
    clearTimeout(timer);
    const began = performance.now();
    if (!document.hidden && !paused()) {
      asking = true;
      try {
        const answer = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
        if (answer.status === 401) return location.reload();
        if (!answer.ok) throw new Error();
        take(new DOMParser().parseFromString(await answer.text(), "text/html"));
        stale.hidden = true;
      } catch {
        stale.textContent = `The controller does not answer. This is how things stood on ${document.getElementById("drawn").textContent}.`;
        stale.hidden = false;
      }
      asking = false;
    }
    // A controller that is slow is asked less often.
    timer = setTimeout(ask, Math.max(every, Math.min(10 * (performance.now() - began), 60000)));
  }

  pause.addEventListener("click", () => {
    pause.ariaPressed = String(!paused());
    ask();
  });
  document.addEventListener("visibilitychange", ask);
  timer = setTimeout(ask, every);
}

// replace keeps the focus on the same link, or else at the same place.
function replace(old, part) {
  const focused = document.activeElement;
  const index = [...old.querySelectorAll(focusable)].indexOf(focused);
  old.replaceWith(part);
  if (index < 0) return;
  const candidates = [...part.querySelectorAll(focusable)];
  const same = (other) => other.href === focused.href;
  const next = [candidates[index], ...candidates].find((other) => other && same(other)) ?? candidates[index];
  if (next && focused.dataset.at) next.dataset.at = focused.dataset.at;
  next?.focus({ preventScroll: true });
}
