import type { RefObject } from "preact";
import { useEffect } from "preact/hooks";

/**
 * The page redraws as the fleet moves, and may take away the control that has the focus, or the one to which a dialog
 * would give it back. The browser would then start again from the top. This moves it to the card that the control was in.
 */
export function useKeptFocus(main: RefObject<HTMLElement | null>): void {
  useEffect(() => {
    const root = main.current;
    if (!root) return;
    let focused: Element | undefined;
    let card: HTMLElement | null = null;
    function remember({ target }: FocusEvent): void {
      focused = target as Element;
      if (!focused.closest("dialog")) card = focused.closest("section.card");
    }
    const observer = new MutationObserver(() => {
      const isLost = focused && !focused.isConnected && document.activeElement === document.body;
      if (isLost) (card?.isConnected ? card : root).focus({ preventScroll: true });
    });
    root.addEventListener("focusin", remember);
    observer.observe(root, { childList: true, subtree: true });
    return () => {
      root.removeEventListener("focusin", remember);
      observer.disconnect();
    };
  }, []);
}
