/** No plan that fits in the JSON form has as many of anything. */
const MAX_REPEATS = 1_000_000;

const [VARINT, FIXED_64, DELIMITED, FIXED_32] = [0, 1, 2, 5];

/**
 * A protobuf message, read a field at a time by its number. It repeats and merges fields as Go does, which protobufjs
 * does not, and it builds nothing that is not asked for, so a crafted message cannot fill the worker's memory.
 */
export class Message {
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  integer(field: number): number | undefined {
    return this.#values(field).findLast((value) => typeof value === "number");
  }

  bytes(field: number): Buffer | undefined {
    return this.#delimited(field).at(-1);
  }

  text(field: number): string | undefined {
    return this.bytes(field)?.toString();
  }

  message(field: number): Message | undefined {
    const [first, ...more] = this.#delimited(field);
    return first && new Message(more.length === 0 ? first : Buffer.concat([first, ...more]));
  }

  messages(field: number): Message[] {
    return this.#delimited(field).map((bytes) => new Message(bytes));
  }

  #delimited(field: number): Buffer[] {
    return this.#values(field).filter((value) => typeof value !== "number");
  }

  #values(field: number): (number | Buffer)[] {
    const bytes = this.#bytes;
    const values: (number | Buffer)[] = [];
    let at = 0;
    function varint(): number {
      for (let value = 0, scale = 1; scale < 2 ** 70; scale *= 128) {
        const byte = bytes.readUInt8(at++);
        value += (byte % 128) * scale;
        if (byte < 128) return value;
      }
      throw new Error("A number in the message is too long.");
    }
    while (at < bytes.length && values.length < MAX_REPEATS) {
      const tag = varint();
      const [isWanted, type] = [Math.floor(tag / 8) === field, tag % 8];
      if (type === FIXED_64 || type === FIXED_32) at += type === FIXED_64 ? 8 : 4;
      else if (type !== VARINT && type !== DELIMITED) throw new Error("The message has a field of an unknown type.");
      else {
        const number = varint();
        if (isWanted) values.push(type === VARINT ? number : bytes.subarray(at, at + number));
        if (type === DELIMITED) at += number;
      }
    }
    if (at !== bytes.length) throw new Error("The message is cut short, or too long.");
    return values;
  }
}
