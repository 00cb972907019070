import type { CloudWatch } from '@aws-sdk/client-cloudwatch';

/** Region and credentials come from the AWS SDK's usual places. */
export class Alarms {
  #client?: Promise<CloudWatch>;

  /** Whether a metric or composite alarm is firing. Throws unless exactly one alarm has that name. */
  async isFiring(name: string, abortSignal: AbortSignal): Promise<boolean> {
    // The SDK is loaded on first use, since most installations name no alarm. It retries only once: the caller polls.
    this.#client ??= import('@aws-sdk/client-cloudwatch').then(
      (sdk) => new sdk.CloudWatch({ maxAttempts: 2 }),
    );
    const client = await this.#client;
    const { MetricAlarms = [], CompositeAlarms = [] } = await client.describeAlarms(
      { AlarmNames: [name], AlarmTypes: ['MetricAlarm', 'CompositeAlarm'] },
      { abortSignal },
    );
    const [alarm, other] = [...MetricAlarms, ...CompositeAlarms];
    if (!alarm) throw new Error(`no alarm in ${await client.config.region()} has that name`);
    if (other) throw new Error('several alarms have that name');
    if (alarm.StateValue === 'OK' || alarm.StateValue === 'INSUFFICIENT_DATA') return false;
    if (alarm.StateValue === 'ALARM') return true;
    throw new Error('CloudWatch gave no known state for it');
  }
}
