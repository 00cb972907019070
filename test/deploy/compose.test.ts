import { findProgram } from '../../sandbox/programs.ts';
import { exec } from '../support/pawl.ts';

test('the Compose file is valid, has a recent Temporal UI, and publishes ports on loopback alone', async () => {
  const { code, stdout, stderr } = await exec(await findProgram('docker-compose'), [
    'config',
    '--format=json',
  ]);
  expect([code, stderr]).toEqual([0, '']);
  const { services } = JSON.parse(stdout);
  // Older versions of Temporal UI lack the timeline page that "pawl describe" links to.
  expect(Number(/ui:2\.(\d+)/.exec(services['temporal-ui'].image)[1])).toBeGreaterThanOrEqual(46);
  const ports = Object.values(services).flatMap(({ ports = [] }) => ports);
  expect(new Set(ports.map((port) => port.host_ip))).toEqual(new Set(['127.0.0.1']));
});
