import { useEffect, useMemo, useState } from "preact/hooks";

/** The width below which the style sheets, too, lay a page out for a phone. */
export function useIsNarrow(): boolean {
  const media = useMemo(() => matchMedia("(max-width: 640px)"), []);
  const [isNarrow, setIsNarrow] = useState(media.matches);
  useEffect(() => {
    const update = (): void => setIsNarrow(media.matches);
    media.addEventListener("change", update);
    return () => media.removeEventListener("change", update);
  }, []);
  return isNarrow;
}
