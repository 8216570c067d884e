import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../data/api.ts";
import type { Session } from "../data/session.ts";
import { Alert } from "../parts/basics.tsx";

export function SignInPage(props: { session?: Session; problem?: string; onSignedIn: () => void }): VNode {
  const { session, problem, onSignedIn } = props;
  const [text, setText] = useState("");
  const [mistake, setMistake] = useState<string>();
  const entra = session?.entra;
  const form = useRef<HTMLFormElement>(null);
  // Also after a mistake, so that the next try needs no mouse.
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>("input, button")?.focus(), [mistake, problem]);

  function submit(event: Event): void {
    event.preventDefault();
    const token = text.trim().replace(/^Bearer\s+/i, "");
    if (!/^[!-~]+$/.test(token)) return setMistake("A token is printable ASCII with no spaces. Copy it again.");
    session?.useToken(token);
    onSignedIn();
  }

  return (
    <main class="sign-in">
      <form ref={form} class="card" onSubmit={submit}>
        <img src="/ui/icon.svg" alt="" width="44" height="44" />
        <h1>Sign in to fleetsync</h1>
        <Alert message={mistake ?? problem} />
        {entra && (
          <button
            type="button"
            class="primary"
            onClick={() => void session.beginSignIn(entra).catch((error: unknown) => setMistake(messageOf(error)))}
          >
            Sign in with Microsoft Entra
          </button>
        )}
        {session && !entra && (
          <>
            <label>
              Access token
              <input type="password" autocomplete="off" required onInput={(e) => setText(e.currentTarget.value)} />
            </label>
            <button class="primary">Sign in</button>
            <p class="quiet">
              Use <code>FLEETSYNC_TOKEN</code>, or an Entra token for this service. It is kept in this tab only.
            </p>
          </>
        )}
      </form>
    </main>
  );
}
