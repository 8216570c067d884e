import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

interface DialogProps {
  title: string;
  /** Slides in at the side, for details. */
  drawer?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

/** The browser's own modal dialog: it holds the focus, closes on Escape, and gives the focus back. */
export function Dialog({ title, drawer, onClose, children }: DialogProps): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  // The event comes late, and that of a dialog which has gone must not close the next one.
  const closed = (event: Event): void => void ((event.target as Element).isConnected && onClose());
  return (
    <dialog ref={ref} class={drawer ? "drawer" : "modal"} aria-labelledby={heading} onClose={closed}>
      <header>
        <h2 id={heading}>{title}</h2>
        {drawer && <button onClick={onClose}>Close</button>}
      </header>
      {children}
    </dialog>
  );
}
