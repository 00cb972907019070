// Just enough of Protocol Buffers and gRPC to call PD as TiKV does. A message is an object keyed by field numbers.
import { Client, credentials } from '@grpc/grpc-js';
import { LOOPBACK } from '../../../sandbox/workspace.ts';

function varint(value: number | bigint) {
  const bytes = [];
  let rest = BigInt(value);
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

function encode(message: object): Buffer {
  const parts = Object.entries(message).flatMap(([field, values]) =>
    [values].flat().flatMap((value) => {
      if (['number', 'bigint'].includes(typeof value)) return [varint(Number(field) * 8), varint(value)];
      const bytes = typeof value === 'string' ? Buffer.from(value) : encode(value);
      return [varint(Number(field) * 8 + 2), varint(bytes.length), bytes];
    }),
  );
  return Buffer.concat(parts);
}

/** One level of a message: integers as BigInt, and everything else as bytes. */
function decode(bytes: Buffer) {
  const fields = {};
  let at = 0;
  function integer() {
    for (let [value, shift] = [0n, 0n]; ; shift += 7n) {
      value |= BigInt(bytes[at] & 127) << shift;
      if (bytes[at++] < 128) return value;
    }
  }
  while (at < bytes.length) {
    const [tag, value] = [Number(integer()), integer()];
    fields[tag >> 3] = (tag & 7) === 0 ? value : bytes.subarray(at, (at += Number(value)));
  }
  return fields;
}

/** Calls the PD on `port`, with the header that each request needs as its field 1. */
export function connectPd(port: number) {
  const client = new Client(`${LOOPBACK}:${port}`, credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
  });
  const soon = () => ({ deadline: Date.now() + 10_000 });
  let clusterId;

  async function unary(method: string, message: object) {
    const reply = await new Promise((resolve, reject) =>
      client.makeUnaryRequest(`/pdpb.PD/${method}`, encode, decode, message, soon(), (error, value) =>
        error ? reject(error) : resolve(value),
      ),
    );
    const { 1: id, 2: error } = decode(reply[1]);
    if (error) throw new Error(`${method}: ${decode(error)[2]}`);
    clusterId ??= id;
    return reply;
  }

  async function withHeader(message: object) {
    if (!clusterId) await unary('GetMembers', {});
    return { 1: { 1: clusterId }, ...message };
  }

  return {
    port,
    call: async (method: string, message = {}) => unary(method, await withHeader(message)),
    /** Sends one message on a stream, and ignores what PD answers. */
    async tell(method: string, message: object) {
      const whole = await withHeader(message);
      const stream = client.makeBidiStreamRequest(`/pdpb.PD/${method}`, encode, (bytes) => bytes, soon());
      // PD reports the end of the stream as an error.
      const { details } = await new Promise((resolve) =>
        stream.on('error', resolve).on('status', resolve).resume().end(whole),
      );
      if (!['', 'OK', 'EOF'].includes(details)) throw new Error(`${method}: ${details}`);
    },
    close: () => client.close(),
  };
}
