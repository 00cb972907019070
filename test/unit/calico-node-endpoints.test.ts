import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { compilePolicy, endpointChanges } from '../../controllers/calico-node/domain/endpoints.ts';
import { fromKubernetes, toKubernetes } from '../../controllers/calico-node/domain/kubernetes-form.ts';
import { labelChange, readNode } from '../../controllers/calico-node/domain/node.ts';
import { parseSelector } from '../../controllers/calico-node/domain/selector.ts';
import { N1, stored } from '../support/calico-state.ts';

const OURS = { 'projectcalico.org/created-by': 'calico-kube-controllers' };

describe('a selector', () => {
  const labels = { a: 'one', 'x.io/b': 'two', has: '' };
  test.each([
    ...[
      '',
      ' ',
      'all()',
      'has( a )',
      'has(has)',
      "has == ''",
      'a == "one"',
      "a=='one'",
      "z != 'one'",
      "z not in {'a'}",
    ].map((text) => [text, true]),
    ...[
      'x.io/b in {\'one\', "two",}',
      'a contains "n"',
      'a starts with "o"',
      'a ends with "e"',
      '!!has(a)',
    ].map((text) => [text, true]),
    ...['has(a) || has(y) && has(z)', '!has(a) || has(a)', "a != 'a || b'"].map((text) => [text, true]),
    ...[
      'has(z)',
      'has(constructor)',
      "z == ''",
      'a in {}',
      "a not in {'one'}",
      'z contains ""',
      'a starts with "e"',
    ].map((text) => [text, false]),
    ...['(has(a) || has(y)) && has(z)', '!has(a) && has(z)', '!(has(a) || has(z))', "!a == 'one'"].map(
      (text) => [text, false],
    ),
  ])('%j gives %s', (text, expected) => expect(parseSelector(text)(labels)).toBe(expected));

  test.each([
    ["a = 'b'", 'an operator at character 3'],
    ['a == b', 'a quoted value at character 6'],
    ["a == 'b", 'a quoted value'],
    ['(has(a)', 'expected )'],
    ['has(a) has(b)', 'the end at character 8'],
    ["a in {'b' 'c'}", 'a comma'],
    ['has(a) &&', 'a label'],
  ])('%j is refused', (text, message) => expect(() => parseSelector(text)).toThrow(message));

  test('may nest as deeply as its length allows', () => {
    expect(parseSelector(`${'('.repeat(99)}all()${')'.repeat(99)}`)({})).toBe(true);
    for (const opening of '(!')
      expect(() => parseSelector(opening.repeat(2000))).toThrow('nested more than 100');
    expect(() => parseSelector('('.repeat(100_000))).toThrow('longer than');
  });
});

describe('a Kubernetes Node', () => {
  const notes = {
    ...{ IPv4Address: '192.168.0.5/24', IPv6Address: 'FD00::0:5/64', IPv4IPIPTunnelAddr: '10.0.0.1' },
    ...{
      IPv4VXLANTunnelAddr: '10.0.0.2',
      IPv6VXLANTunnelAddr: 'nonsense',
      IPv4WireguardInterfaceAddr: '10.0.0.3',
    },
    ...{ IPv6WireguardInterfaceAddr: 'fd00::3', labels: '{"a":"calico","b":"calico"}' },
    Interfaces: '[{"name":"eth0","addresses":["192.168.0.5","172.16.0.1"]}]',
  };
  const annotations = Object.fromEntries(
    Object.entries(notes).map(([key, value]) => [`projectcalico.org/${key}`, value]),
  );
  const addresses = [
    { type: 'ExternalIP', address: '203.0.113.1' },
    { type: 'InternalIP', address: '192.168.0.6' },
  ];
  const object = stored(
    { podCIDR: '10.244.7.0/24' },
    { annotations, labels: { a: 'kube' } },
    { status: { addresses } },
  );

  test('has its addresses in order, once each, and Kubernetes’ labels over Calico’s', () =>
    expect(readNode(fromKubernetes('node', object, false))).toMatchObject({
      labels: { a: 'kube', b: 'calico' },
      addresses: [
        '192.168.0.5',
        'fd00::5',
        '10.0.0.1',
        '10.0.0.2',
        '10.0.0.3',
        'fd00::3',
        '192.168.0.6',
        '172.16.0.1',
      ],
    }));

  test('can take its IPIP and WireGuard address from its pod CIDR', () =>
    expect(readNode(fromKubernetes('node', object, true)).tunnels).toEqual(['10.244.7.1', '10.0.0.2']));

  test('gives its host endpoints no label that Calico would refuse', () => {
    const mislabelled = stored({}, { annotations: { 'projectcalico.org/labels': '{"a":"b c"}' } });
    expect(readNode(fromKubernetes('node', mislabelled, false)).problem).toMatch('labels is corrupt');
  });
});

describe('host endpoints', () => {
  const interfaces = [
    { name: 'eth0', addresses: ['172.16.0.1'] },
    { name: 'veth1', addresses: [] },
    { name: 'lo', addresses: [] },
  ];
  const node = {
    ...N1,
    labels: { rack: 'a', zone: 'z' },
    addresses: ['192.168.0.5', 'fd00::5', '172.16.0.1'],
    interfaces,
  };
  const policy = (...templates) => compilePolicy({ createDefault: false, templates });
  const wanted = (...templates) => Object.fromEntries(policy(...templates).wanted(node));
  const existing = (name, rest) => ({
    name,
    node: 'n1',
    ours: true,
    labels: OURS,
    annotations: {},
    spec: {},
    ...rest,
  });

  test('take a template’s labels over the node’s, and Calico’s mark over both', () => {
    const labels = { rack: 'b', 'projectcalico.org/created-by': 'me' };
    expect(
      wanted({ generateName: 't', interfaceCIDRs: ['fd00::/64'], labels, annotations: { a: 'b' } }),
    ).toEqual({
      'n1-t-auto-hep': {
        ...{ labels: { rack: 'b', zone: 'z', ...OURS }, annotations: { a: 'b' } },
        spec: { node: 'n1', expectedIPs: ['fd00::5'], profiles: ['projectcalico-default-allow'] },
      },
    });
  });

  test('lose an annotation that leaves their template, and keep a person’s', () => {
    const change = (annotations, found) => {
      const rules = policy({ generateName: 't', interfaceCIDRs: ['::/0'], annotations });
      return endpointChanges('n1', node, rules, found ? [existing('n1-t-auto-hep', found)] : []).changes[0];
    };
    const { content } = change({ a: '1', b: '2' });
    const edited = { ...content, annotations: { ...content.annotations, mine: 'x' } };
    expect(change({ a: '1', b: '2' }, edited)).toBeUndefined();
    expect(change({}, edited).content.annotations).toEqual({ mine: 'x' });
  });

  test('in Kubernetes are written back with the metadata of others where it was', () => {
    const packed = JSON.stringify({ labels: OURS, annotations: { inner: 'a' }, finalizers: ['f'] });
    const object = stored(
      {},
      { labels: OURS, annotations: { outer: 'b', 'projectcalico.org/metadata': packed } },
    );
    expect(toKubernetes('endpoint', fromKubernetes('endpoint', object, false))).toEqual(object);
  });

  test('are not made for a template that selects neither the node nor an address', () =>
    expect(
      wanted(
        { generateName: 'a', interfaceCIDRs: ['10.0.0.0/8'] },
        { generateName: 'b', interfacePattern: '.', nodeSelector: 'has(z)' },
      ),
    ).toEqual({}));

  test('are made for each interface in which a pattern is found', () => {
    const made = wanted({
      generateName: 't',
      interfacePattern: '(?i)ETH\\d',
      interfaceCIDRs: ['192.168.0.0/16'],
    });
    expect(
      Object.entries(made).map(([name, { spec }]) => [name, spec.interfaceName, spec.expectedIPs]),
    ).toEqual([
      ['n1-t-eth0-auto-hep', 'eth0', ['192.168.0.5', '172.16.0.1']],
      ['n1-t-veth1-auto-hep', 'veth1', ['192.168.0.5']],
    ]);
  });

  test('have a hash for a name that would be too long', () => {
    const nameFor = (length) =>
      Object.keys(wanted({ generateName: 'g'.repeat(length), interfaceCIDRs: ['::/0'] }))[0];
    const hash = createHash('sha256')
      .update(`n1-${'g'.repeat(242)}-auto-hep`)
      .digest('base64');
    expect(nameFor(241)).toHaveLength(253);
    expect(nameFor(242)).toBe(`${hash.replace(/\W/g, '').toLowerCase()}-auto-hep`);
  });

  test.each([
    [{ nodeSelector: '((' }, 'nodeSelector'],
    [{ interfacePattern: '(?=x)' }, 'interfacePattern'],
    [{ interfaceCIDRs: ['10.0.0.0'] }, 'interfaceCIDRs.0'],
    [{ labels: { team: 'two words' } }, 'labels.team'],
    [{ labels: { team: 'x'.repeat(64) } }, 'labels.team'],
    [{ labels: { 'Example.com/team': 'a' } }, 'labels.Example.com/team'],
    [{ annotations: { 'a/b/c': '' } }, 'annotations.a/b/c'],
  ])('of a template with %j are kept, while other templates apply', (fault, field) => {
    const rules = policy(
      { generateName: 'bad', ...fault },
      {
        generateName: 'good',
        interfaceCIDRs: ['::/0'],
        labels: { 'a.io/B_c': '' },
        annotations: { 'A.io/b': 'c d' },
      },
    );
    const all = ['n1-bad-auto-hep', 'n1-bad-eth0-auto-hep', 'n1-old-auto-hep'].map(existing);
    expect(rules.problems).toEqual([expect.stringContaining(`${field} is not valid`)]);
    expect(endpointChanges('n1', node, rules, all).changes).toMatchObject([
      { action: 'create', name: 'n1-good-auto-hep' },
      { action: 'delete', name: 'n1-old-auto-hep' },
    ]);
    expect(endpointChanges('n1', undefined, rules, all).changes).toHaveLength(3);
  });

  test.each([
    [{ ours: false }, 'someone else’s'],
    [{ node: 'n2' }, 'on another node'],
  ])('whose name is taken by one with %j are reported', (difference, problem) => {
    const rules = compilePolicy({ createDefault: true, templates: [] });
    expect(endpointChanges('n1', node, rules, [existing('n1-auto-hep', difference)])).toEqual({
      changes: [],
      problems: [expect.stringContaining(problem)],
    });
  });
});

describe('label sync', () => {
  test('saves its annotation even if no label changes', () =>
    expect(labelChange({ ...N1, labels: { 9: 'a', 10: 'b' } }, { 9: 'a', 10: 'b' }).synced).toBe(
      '{"10":"b","9":"a"}',
    ));

  test('ends with Kubernetes’ labels beside Calico’s own, and then changes nothing', () => {
    const labels = (keys) =>
      fc.dictionary(fc.constantFrom(...keys), fc.constantFrom('1', '2'), { noNullPrototype: true });
    const property = fc.property(labels('xyz'), fc.array(labels('abc'), { minLength: 1 }), (own, history) => {
      const node = history.reduce((last, each) => ({ ...last, ...labelChange(last, each) }), {
        ...N1,
        labels: own,
      });
      expect(node.labels).toEqual({ ...own, ...history.at(-1) });
      expect(labelChange(node, history.at(-1))).toBeUndefined();
    });
    fc.assert(property, { seed: 6 });
  });
});
