// Light or dark: the system's choice until the button is pressed.

const THEME_ITEM = "fitserve.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const button = document.querySelector("#theme");

const preferred = () => (system.matches ? "dark" : "light");
const current = () => localStorage.getItem(THEME_ITEM) ?? preferred();
const other = () => (current() === "dark" ? "light" : "dark");

function apply() {
  document.documentElement.dataset.theme = current();
  document.documentElement.classList.toggle("dark-mode", current() === "dark"); // Swagger UI's switch
  button.textContent = other() === "dark" ? "Dark theme" : "Light theme";
}

button.addEventListener("click", () => {
  if (other() === preferred()) localStorage.removeItem(THEME_ITEM);
  else localStorage.setItem(THEME_ITEM, other());
  apply();
});
system.addEventListener("change", apply);
apply();
