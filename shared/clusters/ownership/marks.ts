/** Which resource keeps an object up to date. It is recorded on the object itself. */
export interface Owner {
  id: string;
  uid: string;
}

// These names are stored in users' clusters, so they are part of the stored format.
export const OWNER_UID_LABEL = "fleetsync/owner-uid";

export const OWNER_ANNOTATION = "fleetsync/owner";
/** Holds a signed `Mark`. The two above are unsigned: anyone can edit them, and they travel with a copy. */
export const MARK_ANNOTATION = "fleetsync/mark";
