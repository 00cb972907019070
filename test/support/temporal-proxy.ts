import http2 from 'node:http2';
import { listen } from './proxies.ts';

/** A gRPC proxy to Temporal. `refusal` gives a status code for calls that it should answer itself. */
export function temporalProxy(
  target: string,
  refusal: (method: string, headers: object) => number | undefined,
) {
  const server = http2.createServer();
  server.on('session', (session) => {
    const upstream = http2.connect(`http://${target}`).on('error', () => session.destroy());
    session.on('close', () => upstream.destroy()).on('error', () => undefined);
    session.on('stream', (stream, headers) => {
      stream.on('error', () => undefined);
      const code = refusal(headers[':path'], headers);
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
