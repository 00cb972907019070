// Every Klusterlet reads all the others, so these tests run one at a time, on one API server of their own.
import './klusterlet/life.ts';
import './klusterlet/cluster-wide.ts';
import './klusterlet/agents.ts';
import './klusterlet/handover.ts';
import './klusterlet/hub.ts';
import './klusterlet/refusals.ts';
import './klusterlet/ownership.ts';
import './klusterlet/options.ts';
import './klusterlet/hosted.ts';
