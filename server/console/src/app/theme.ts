import { stored } from "../api/stored";

/** "light", "dark", or unset to follow the system. */
export const theme = stored("theme");

function apply() {
  document.documentElement.dataset.theme = theme.get() ?? "system";
}

apply();
theme.subscribe(apply);
