import http2 from 'node:http2';
import { listen } from './proxies.ts';

/** A gRPC proxy to Temporal. `refusal` gives a status code, or an encoded reply, for calls that it should answer itself. */
export function temporalProxy(
  target: string,
  refusal: (method: string, headers: object) => number | Uint8Array | undefined,
) {
  const server = http2.createServer();
  server.on('session', (session) => {
    const upstream = http2.connect(`http://${target}`).on('error', () => session.destroy());
    session.on('close', () => upstream.destroy()).on('error', () => undefined);
    session.on('stream', (stream, headers) => {
      stream.on('error', () => undefined);
      const code = refusal(headers[':path'], headers);
      if (typeof code === 'object') {
        const prefix = Buffer.alloc(5);
        prefix.writeUInt32BE(code.length, 1);
        stream
          .resume()
          .respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
        stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 }));
        return stream.end(Buffer.concat([prefix, code]));
      }
      if (code !== undefined) {
        const refused = {
          ':status': 200,
          'content-type': 'application/grpc',
          'grpc-status': code,
          'grpc-message': 'refused',
        };
        return stream.resume().respond(refused, { endStream: true });
      }
      let trailers = {};
      const call = upstream.request(headers).on('error', () => stream.destroy());
      call.on('trailers', (received) => (trailers = received));
      call.on('response', (received) => {
        if (stream.destroyed) return;
        if ('grpc-status' in received) return stream.respond(received, { endStream: true });
        stream.respond(received, { waitForTrailers: true });
        call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
      });
      stream.on('close', () => call.close(http2.constants.NGHTTP2_CANCEL)).pipe(call);
    });
  });
  return listen(server);
}
