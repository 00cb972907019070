import { controllers } from '../../controllers/index.ts';
import { registrationOf, webhookConfiguration } from '../../domain/admission.ts';
import { bundleOf, hostsOf, needsRenewal, pairToServe } from '../../domain/certificate.ts';
import { Nodes } from '../../domain/kubernetes.ts';
import { selects } from '../../domain/label-selector.ts';
import { defineController } from '../../starters/controller.ts';
import { settingsFor } from '../../workers/settings.ts';
import { identity } from '../support/certificates.ts';

const rule = { name: 'keep', resource: Nodes, operations: ['DELETE'] };

test('an opt-in controller is no default, unless it is the only one', () => {
  const optIn = controllers.filter((each) => each.optIn);
  expect(settingsFor(controllers).controllers.default).toBe(
    'zone-aware-update,klusterlet,cluster,calico-node,provisioner',
  );
  expect(settingsFor(controllers, optIn).controllers.default).toBe('zone-disruption-budget');
});

test.each([[[rule, rule]], [[{ ...rule, name: 'a/b' }]]])(
  'webhooks need names of their own: %#',
  (webhooks) =>
    expect(() => defineController({ name: 'site', reconcilers: [], webhooks })).toThrow(
      'needs a name of its own',
    ),
);

test('a webhook for a cluster-scoped kind is registered once', () => {
  const site = {
    clientConfig: (path) => ({ service: { namespace: 'pawl', name: 'hook', path } }),
    optionalIn: [],
  };
  const configuration = webhookConfiguration({ name: 'c' }, [registrationOf('site', rule)], site);
  expect(configuration.webhooks).toMatchObject([
    {
      name: 'keep.site.pawl.dev',
      failurePolicy: 'Fail',
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['nodes'] }],
    },
  ]);
  expect(hostsOf(configuration)).toEqual(['hook.pawl.svc']);
});

test('a certificate that is unreadable, for another host or expired is not kept', () => {
  const [current, now] = [identity('hook.pawl.svc'), Date.now()];
  const broken = { cert: 'not PEM', key: '' };
  expect(needsRenewal(current, ['hook.pawl.svc', '127.0.0.1'], now)).toBe(false);
  expect(needsRenewal(current, ['other.pawl.svc'], now)).toBe(true);
  expect(needsRenewal(broken, [], now)).toBe(true);
  expect(pairToServe({ current, previous: broken }, '', now)).toBe(current);
  expect(bundleOf({ current, previous: broken }, now)).toBe(btoa(current.cert));
  expect(bundleOf({ current }, now + 4e10)).toBe('');
});

test.each([
  ['In', ['web'], [true, false, false]],
  ['NotIn', ['web'], [false, true, true]],
  ['Exists', undefined, [true, true, false]],
  ['DoesNotExist', undefined, [false, false, true]],
])('a selector’s %s', (operator, values, expected) => {
  const selector = { matchExpressions: [{ key: 'constructor', operator, values }] };
  expect(
    [{ constructor: 'web' }, { constructor: '' }, {}].map((labels) => selects(selector, labels)),
  ).toEqual(expected);
});
