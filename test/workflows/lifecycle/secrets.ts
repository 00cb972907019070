// What a step learns from Secrets stays out of everything that Pawl stores or prints.
import { PermanentError } from '../../../domain/errors.ts';
import { Secrets } from '../../../domain/kubernetes.ts';
import { kube } from '../../support/stack.ts';
import { hostedResource } from './hosted.ts';

const PASSWORD = 'THE-PASSWORD';
const keyOf = ({ resource }) => ({ namespace: resource.metadata.namespace, name: 'login' });

async function everythingKept({ workflow, get, events, logs }) {
  // Payloads are bytes, which would hide their text from a search.
  const asText = (_, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
  const history = (await workflow.runs()).flat().map((event) => event.constructor.toObject(event));
  return JSON.stringify([history, await get(), await events(), logs], asText);
}

describe('secrets', () => {
  test.concurrent(
    'a password that was read is masked in the failure, the status, Events and logs',
    async () => {
      const hosted = await hostedResource(async (step) => {
        const { data } = await step.kube.get(Secrets, keyOf(step));
        const password = atob(data.password).trim();
        step.log.info({ data, statement: `ALTER ROLE "x" PASSWORD '${password}'` }, 'sending');
        await step.event('Normal', 'Sent', `Sent ${password}`);
        throw new PermanentError(`${atob(data.namespace)}: syntax error at or near "${password}"`);
      });
      const { namespace, workflow } = hosted;
      const stringData = { password: `${PASSWORD}\n`, namespace };
      await kube.create(Secrets, { metadata: { namespace, name: 'login' }, stringData });
      await workflow.start();

      expect((await workflow.idle()).reason).toContain(`${namespace}: syntax error at or near "***"`);
      const kept = await everythingKept(hosted);
      expect(kept).toContain("PASSWORD '***'");
      expect(kept).toContain('Sent ***');
      for (const secret of [PASSWORD, btoa(`${PASSWORD}\n`)]) expect(kept).not.toContain(secret);
    },
  );

  test.concurrent(
    'a password that was written is masked, even if the write failed, but only in that attempt',
    async () => {
      let attempts = 0;
      const hosted = await hostedResource(async (step) => {
        const secret = { metadata: keyOf(step), stringData: { password: PASSWORD } };
        const said = attempts++ === 0 ? await step.kube.create(Secrets, secret).catch(String) : PASSWORD;
        return step.conclude({ state: 'Settled', cause: 'Done', reason: said });
      });
      // The message is cut in the middle of the password.
      const padding = 'x'.repeat(580);
      hosted.api.intercept(/^POST .*\/secrets/, ({ refuse }) =>
        refuse(403, `${padding} denies ${PASSWORD}!!`),
      );
      await hosted.workflow.start();

      expect((await hosted.workflow.idle()).reason).toContain(`${padding} denies ***`);
      expect(await everythingKept(hosted)).not.toContain('THE-');
      expect((await hosted.workflow.reconciled()).reason).toBe(PASSWORD);
    },
  );
});
