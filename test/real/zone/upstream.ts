// The original controller, in a network of its own. No resource here names an alarm, so it never calls AWS.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { identity } from '../../support/certificates.ts';
import { env, sandbox, workspace } from '../../support/stack.ts';
import { openNetwork } from '../support/network.ts';
import { real } from '../support/programs.ts';

const network = await openNetwork(workspace, [sandbox.admin.server]);
const metricsUrl = `http://127.0.0.1:${await network.publish(8080)}/metrics`;

// Its budgets come with a webhook server, which does not start without a certificate.
const certificates = workspace.path('k8s-webhook-server/serving-certs');
const { cert, key } = identity('webhook.test');
mkdirSync(certificates, { recursive: true });
writeFileSync(join(certificates, 'tls.crt'), cert);
writeFileSync(join(certificates, 'tls.key'), key);

let daemon;

export const upstream = {
  metrics: async () => (await fetch(metricsUrl)).text(),
  log: () => daemon.output,
  stop: () => daemon.stop('SIGTERM'),

  /** As upstream registers its eviction webhook, but at a loopback address. */
  async webhookConfiguration() {
    const url = `https://127.0.0.1:${await network.publish(9443)}/pod-eviction-v1`;
    const webhook = {
      name: 'eviction.zone-aware-controllers.svc',
      clientConfig: { url, caBundle: btoa(cert) },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
      admissionReviewVersions: ['v1', 'v1beta1'],
      failurePolicy: 'Fail',
      sideEffects: 'None',
    };
    return {
      metadata: { name: 'zone-aware-controllers-mutating-webhook-configuration' },
      webhooks: [webhook],
    };
  },

  /** `controllers` is the value of its variable CONTROLLERS. */
  async restart(controllers: 'zdb' | 'zdb,zau') {
    await daemon?.stop('SIGTERM');
    const flags = ['--metrics-bind-address=127.0.0.1:8080', '--health-probe-bind-address=0'];
    daemon = network.start('upstream', [real('zone-aware-controllers'), ...flags], {
      ...env,
      CONTROLLERS: controllers,
      TMPDIR: workspace.directory,
    });
    const started = () => daemon.output.match(/Starting workers/g)?.length;
    await daemon.until(async () => started() === controllers.split(',').length, workspace.signal);
  },
};
