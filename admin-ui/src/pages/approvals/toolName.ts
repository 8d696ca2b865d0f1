import type { Schema } from '../../api/types';
import { visible } from '../../lib/json';

/** As a guardrail would name it. */
export const toolName = ({ connector, tool }: Schema['Approval']) => visible(connector ? `${connector}/${tool}` : tool);
