// Runs before the page is drawn, so that it never flashes in the other theme.
document.documentElement.classList.add("js");
try {
  document.documentElement.dataset.theme = localStorage.theme ?? "";
} catch {
  // With storage turned off, the system's theme holds.
}
