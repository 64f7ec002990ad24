/** Known only after the apply. */
export const UNKNOWN = Symbol("unknown");

export type Value = null | boolean | number | string | typeof UNKNOWN | Value[] | Map<string, Value>;

const MAX_PARTS = 5_000_000;

/**
 * A value as the binaries store it in a plan, in MessagePack. It needs no schema: an extension is an unknown value, and
 * a pair that starts with raw bytes is a type followed by its value. A number that fits no other form is its digits.
 */
export function decodeValue(bytes: Buffer): Value {
  let [at, parts] = [0, 0];
  const take = (length: number): number => (at += length) - length;
  const unsigned = (width: number): number => bytes.readUIntBE(take(width), width);
  const text = (length: number): string => bytes.toString("utf8", take(length), at);

  function extension(length: number): Value {
    take(1 + length);
    return UNKNOWN;
  }

  function list(length: number): Value {
    const next = bytes[at] ?? 0;
    if (length === 2 && next >= 0xc4 && next <= 0xc6) {
      take(1);
      take(unsigned(2 ** (next - 0xc4)));
      return value();
    }
    const items: Value[] = [];
    while (items.length < length) items.push(value());
    return items;
  }

  function map(length: number): Value {
    const members = new Map<string, Value>();
    for (let index = 0; index < length; index++) {
      const key = value();
      if (typeof key !== "string" || members.has(key)) throw new Error("A key is not text, or is repeated.");
      members.set(key, value());
    }
    return members;
  }

  function value(): Value {
    if (++parts > MAX_PARTS) throw new Error("A value has too many parts.");
    const code = unsigned(1);
    if (code <= 0x7f) return code;
    if (code <= 0x8f) return map(code - 0x80);
    if (code <= 0x9f) return list(code - 0x90);
    if (code <= 0xbf) return text(code - 0xa0);
    if (code === 0xc0) return null;
    if (code === 0xc2 || code === 0xc3) return code === 0xc3;
    if (code <= 0xc6) throw new Error("A value holds raw bytes.");
    if (code <= 0xc9) return extension(unsigned(2 ** (code - 0xc7)));
    if (code === 0xca) return bytes.readFloatBE(take(4));
    if (code === 0xcb) return bytes.readDoubleBE(take(8));
    if (code <= 0xce) return unsigned(2 ** (code - 0xcc));
    if (code === 0xcf) return Number(bytes.readBigUInt64BE(take(8)));
    if (code <= 0xd2) return bytes.readIntBE(take(2 ** (code - 0xd0)), 2 ** (code - 0xd0));
    if (code === 0xd3) return Number(bytes.readBigInt64BE(take(8)));
    if (code <= 0xd8) return extension(2 ** (code - 0xd4));
    if (code <= 0xdb) return text(unsigned(2 ** (code - 0xd9)));
    if (code <= 0xdd) return list(unsigned(2 ** (code - 0xdb)));
    if (code <= 0xdf) return map(unsigned(2 ** (code - 0xdd)));
    return code - 0x100;
  }

  return bytes.length === 0 ? null : value();
}
