// A whole life on each provider and operator, and clouds that refuse, lose replies or run out of capacity.
import './cluster/site.ts';
import './cluster/lives.ts';
import './cluster/cloud.ts';
import './cluster/capacity.ts';
