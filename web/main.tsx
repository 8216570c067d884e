import { render } from "preact";
import { App } from "./app.tsx";
import { applyTheme, storedTheme } from "./parts/theme.tsx";

applyTheme(storedTheme());
render(<App />, document.body);
