import { clsx } from "clsx";
import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import * as Aria from "react-aria-components";

import { OptionText } from "./fields";

export function Menu({ trigger, children }: { trigger: ReactNode; children: ReactNode }) {
  return (
    <Aria.MenuTrigger>
      {trigger}
      <Aria.Popover className="popover" offset={4}>
        <Aria.Menu className="options">{children}</Aria.Menu>
      </Aria.Popover>
    </Aria.MenuTrigger>
  );
}

interface ItemProps {
  label: string;
  help?: string;
  icon?: LucideIcon;
  danger?: boolean;
  isDisabled?: boolean;
  onAction: () => void;
}

export function MenuItem({ label, help, icon: Icon, danger, ...props }: ItemProps) {
  return (
    <Aria.MenuItem {...props} textValue={label} className={clsx("option", { danger })}>
      {Icon && <Icon />}
      <OptionText label={label} help={help} />
    </Aria.MenuItem>
  );
}
