// What the pages do beyond their HTML: log in by a link, keys, the theme, and local times.
import { drawMaps } from "./map.js";
import { keepFresh } from "./live.js";

function logInByLink() {
  const form = document.getElementById("login");
  const ticket = location.hash.slice(1);
  if (form && ticket && location.pathname === "/login") {
    history.replaceState(null, "", "/login");
    form.elements.token.value = ticket;
    form.submit();
  }
}

function listenForKeys() {
  let former = "";
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), select")) return;
    if (event.key === "/") {
      event.preventDefault();
      document.getElementById("find")?.focus();
    } else if (former === "g") {
      [...document.querySelectorAll("[data-key]")].find((link) => link.dataset.key === event.key)?.click();
    }
    former = event.key;
  });
}

function offerThemes() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  system.addEventListener("change", drawMaps);
  document.getElementById("theme")?.addEventListener("click", () => {
    // A second click goes back to following the system.
    root.dataset.theme = root.dataset.theme ? "" : system.matches ? "light" : "dark";
    drawMaps();
    localStorage.theme = root.dataset.theme;
  });
}

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    const text = clock.format(new Date(time.dateTime));
    if (time.classList.contains("clock")) time.textContent = text;
    else time.title = text;
  }
}

logInByLink();
addEventListener("hashchange", logInByLink);
listenForKeys();
offerThemes();
keepFresh(localize, drawMaps);
addEventListener("resize", drawMaps);
