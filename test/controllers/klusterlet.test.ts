// Klusterlets share the add-on namespace and the pull secret’s source, so one Pawl runs all of their tests.
import './klusterlet/cluster-wide.ts';
import './klusterlet/alone.ts';
import './klusterlet/agents.ts';
import './klusterlet/handover.ts';
import './klusterlet/hub.ts';
import './klusterlet/refusals.ts';
import './klusterlet/ownership.ts';
