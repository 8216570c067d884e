import type { ComponentChildren, VNode } from "preact";
import type { Reason } from "../../shared/resources/inventory/items/schema.ts";
import { span, words } from "../data/format.ts";
import { toneOf, type Tone } from "../data/tones.ts";

export { toneOf, type Tone };

/** Each tone has a shape of its own, so that none is told by colour alone. */
const SHAPES: Record<Tone, string> = {
  good: "M3.5 8.5l3 3 6-7",
  busy: "M13 8a5 5 0 1 1-2-4M11.5 1.5v3h-3",
  held: "M6 4v8M10 4v8",
  warn: "M8 3.5v5.5M8 12.4v.1",
  bad: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  idle: "M5 8h6",
};

export function Mark({ tone }: { tone: Tone }): VNode {
  return (
    <svg class="mark" viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge({ state, tone = toneOf(state) }: { state: string; tone?: Tone }): VNode {
  return (
    <span class={`badge ${tone}`}>
      <Mark tone={tone} />
      {words(state)}
    </span>
  );
}

export function When({ time, otherwise = "never" }: { time: string | undefined; otherwise?: string }): VNode {
  if (!time) return <span class="quiet">{otherwise}</span>;
  // The server's clock may be a little ahead of this one.
  const isAhead = Date.parse(time) - Date.now() > 5000;
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {isAhead ? `in ${span(time)}` : `${span(time)} ago`}
    </time>
  );
}

export function Why({ reason }: { reason: Reason | undefined }): VNode | null {
  return reason ? (
    <p class="why">
      <code>{reason.code}</code> {reason.message}
    </p>
  ) : null;
}

export function Card(props: { title: string; tools?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title} tabIndex={-1}>
      <header>
        <h2>{props.title}</h2>
        {props.tools}
      </header>
      {props.children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

export function Alert({ message }: { message: string | undefined }): VNode | null {
  return message ? (
    <p class="alert bad" role="alert">
      {message}
    </p>
  ) : null;
}

export function Search(props: { label: string; value: string; onChange: (value: string) => void }): VNode {
  const { label, value, onChange } = props;
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}

export function Toggle(props: { label: string; value: boolean; onChange: (value: boolean) => void }): VNode {
  return (
    <label class="toggle">
      <input type="checkbox" checked={props.value} onChange={(event) => props.onChange(event.currentTarget.checked)} />
      {props.label}
    </label>
  );
}
