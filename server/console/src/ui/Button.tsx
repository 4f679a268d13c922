import { clsx } from "clsx";
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import * as Aria from "react-aria-components";
import { Link, type LinkProps } from "react-router";

interface Look {
  variant?: "primary" | "quiet" | "danger";
  compact?: boolean;
  icon?: LucideIcon;
  className?: string;
  children?: ReactNode;
}

type ButtonProps = Look & Omit<Aria.ButtonProps, keyof Look>;

export function Button({ variant, compact, icon: Icon, className, children, ...props }: ButtonProps) {
  return (
    <Aria.Button {...props} className={clsx("button", variant, { compact }, className)}>
      {props.isPending ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </Aria.Button>
  );
}

/** Its label is its name for screen readers, and its tooltip. */
export function IconButton({
  label,
  className,
  ...props
}: ButtonProps & { icon: LucideIcon; label: string }) {
  return (
    <Aria.TooltipTrigger delay={500} closeDelay={0}>
      <Button variant="quiet" {...props} aria-label={label} className={clsx("square", className)} />
      <Aria.Tooltip className="tooltip" offset={6}>
        {label}
      </Aria.Tooltip>
    </Aria.TooltipTrigger>
  );
}

export function LinkButton({
  variant,
  compact,
  icon: Icon,
  className,
  children,
  ...props
}: Look & LinkProps) {
  return (
    <Link {...props} className={clsx("button", variant, { compact }, className)}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}
