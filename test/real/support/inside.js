// Runs inside a Network and holds it open. Unix sockets carry connections across its edge.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { relay } from './relay.js';

const { routes, door } = JSON.parse(process.argv[2]);
const halfOpen = { allowHalfOpen: true };
const serve = (address, accept) => once(createServer(halfOpen, accept).listen(address), 'listening');

for (const { host, port, path } of routes)
  await serve({ host, port }, (socket) => relay(socket, connect({ path, ...halfOpen })));

// A connection from outside begins with two bytes that name its port.
await serve({ path: door }, (socket) =>
  socket.once('readable', () => {
    const port = socket.read(2)?.readUInt16BE();
    if (port) relay(socket, connect({ host: '127.0.0.1', port, ...halfOpen }));
    else socket.destroy();
  }),
);
console.log(`pid ${process.pid}`);
