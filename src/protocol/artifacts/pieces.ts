export type Content = Buffer | AsyncIterable<Buffer>;

export interface Piece {
  /** The place of its first byte in the whole. */
  position: number;
  data: Buffer;
  last: boolean;
}

/** Cuts content into pieces of `size` bytes. The last may be shorter, and is empty only if all the content is. */
export async function* inPieces(content: Content, size: number): AsyncIterable<Piece> {
  let held: Buffer[] = [];
  let [position, room] = [0, size];
  for await (let bytes of Buffer.isBuffer(content) ? [content] : content) {
    while (bytes.length > room) {
      yield { position, data: Buffer.concat([...held, bytes.subarray(0, room)]), last: false };
      bytes = bytes.subarray(room);
      [held, position, room] = [[], position + size, size];
    }
    held.push(bytes);
    room -= bytes.length;
  }
  yield { position, data: Buffer.concat(held), last: true };
}
