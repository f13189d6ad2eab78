// Light or dark. It follows the system until the user chooses.

const STORED_AS = "warmgate-theme";

export function themeSwitch(button) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const other = () => ((root.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark" ? "light" : "dark");
  function apply() {
    const chosen = localStorage.getItem(STORED_AS);
    if (chosen) root.dataset.theme = chosen;
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.ariaLabel = `${button.textContent} theme`;
  }
  button.addEventListener("click", () => {
    localStorage.setItem(STORED_AS, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
