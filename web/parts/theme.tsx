import type { VNode } from "preact";

const KEY = "fleetsync.theme";

export function storedTheme(): string {
  return localStorage.getItem(KEY) ?? "system";
}

export function applyTheme(theme: string): void {
  document.documentElement.dataset.theme = theme;
}

export function ThemePicker(): VNode {
  function choose(theme: string): void {
    localStorage.setItem(KEY, theme);
    applyTheme(theme);
  }
  return (
    <select aria-label="Theme" value={storedTheme()} onChange={(event) => choose(event.currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light theme</option>
      <option value="dark">Dark theme</option>
    </select>
  );
}
