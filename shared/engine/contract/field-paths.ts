// Dotted paths into a resource's body, such as `properties.namespace`, as types. A declaration that names a field
// which its schema lacks does not compile.

/** The path of any field of `Body`. A map's members have any name, and no path leads into a list. */
export type FieldPath<Body> = Body extends readonly unknown[]
  ? never
  : Body extends object
    ? { [Name in keyof Body & string]-?: Name | `${Name}.${FieldPath<Body[Name]>}` }[keyof Body & string]
    : never;

/** The path of any field of `Body` that is an object. */
type ObjectPath<Body> = {
  [Name in keyof Body & string]-?: NonNullable<Body[Name]> extends object ? Name : never;
}[keyof Body & string];

/** The path of a field that only replies have. The schema lacks it, so only the object that holds it can be checked. */
export type ReadOnlyPath<Body> = string extends keyof Body ? string : `${ObjectPath<Body>}.${string}`;
