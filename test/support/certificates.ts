import { generateKeyPairSync } from 'node:crypto';
import selfsigned from 'selfsigned';

/** A self-signed certificate for `name` and for 127.0.0.1, with its key. It needs no sandbox. */
export function identity(name: string) {
  const pem = (type) => ({ type, format: 'pem' });
  const keyPair = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: pem('spki'),
    privateKeyEncoding: pem('pkcs1'),
  });
  const altNames = [
    { type: 2, value: name },
    { type: 7, ip: '127.0.0.1' },
  ];
  const extensions = [{ name: 'subjectAltName', altNames }];
  const options = { keyPair, algorithm: 'sha256', extensions };
  return {
    cert: selfsigned.generate([{ name: 'commonName', value: name }], options).cert,
    key: keyPair.privateKey,
  };
}
