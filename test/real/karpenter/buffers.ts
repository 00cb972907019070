// A CapacityBuffer has Karpenter keep room for pods that do not exist. It launches a node again if that room goes.
import { resourceType } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { ACTING, Pool } from './pool.ts';
import { report, runPawl, withLogs, workflow } from './stack.ts';

const Buffers = resourceType('autoscaling.x-k8s.io/v1beta1', 'CapacityBuffer', 'capacitybuffers');
const PodTemplates = resourceType('v1', 'PodTemplate', 'podtemplates');

const pool = new Pool('spare');
const metadata = (name) => ({ namespace: pool.name, name });
let launched;

// Before the file's first test, since Pawl leaves a node alone for its first 20 s.
beforeAll(
  withLogs(async () => {
    await pool.open({ consolidateAfter: 'Never', budgets: [{ nodes: '100%' }] });
    await kube.create(PodTemplates, { metadata: metadata('job'), template: pool.template('job', '3') });
    await pool.deploy('web', 0, '3');
    const refs = {
      job: { podTemplateRef: { name: 'job' } },
      web: { scalableRef: { apiGroup: 'apps', kind: 'Deployment', name: 'web' } },
    };
    for (const [name, ref] of Object.entries(refs))
      await kube.create(Buffers, { metadata: metadata(name), spec: { replicas: 1, ...ref } });
    launched = await eventually(async () => {
      const claims = await pool.claims();
      expect(claims).toHaveLength(2);
      return claims;
    });
    for (const claim of launched) await pool.becomes(claim, 'Initialized');

    // This node is last by name, so no buffer needs it.
    await pool.launch('spare-zzzzzz');
  }),
);

test(
  'the empty nodes that Karpenter launched for buffers stay, until a buffer is deleted',
  withLogs(async () => {
    await runPawl('act');
    await pool.annotate(ACTING);
    await eventually(() => expect(pool.handovers()).not.toEqual([]));
    await eventually(async () => expect(await pool.node('spare-zzzzzz')).toBeUndefined());
    await workflow.reconciled();
    expect([pool.handovers(), await pool.claims()]).toEqual([['spare-zzzzzz'], launched]);
    expect((await report()).nodes.filter((node) => node.pool === pool.name)).toMatchObject(
      Array(2).fill({ verdict: 'Nominated', reason: expect.stringContaining('capacity-buffer-') }),
    );

    await kube.delete(Buffers, (await kube.get(Buffers, metadata('job'))).metadata);
    await workflow.reconciled();
    await pool.shrinksTo(launched.slice(0, 1));
    await pool.leave();
  }),
);
