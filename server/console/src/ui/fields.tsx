import { clsx } from "clsx";
import { Check, ChevronDown, Search } from "lucide-react";
import type { CSSProperties, ReactNode } from "react";
import * as Aria from "react-aria-components";

interface Labelled {
  label: string;
  hideLabel?: boolean;
  help?: ReactNode;
  /** Shown at once. `validate`, in contrast, speaks up when the form is submitted. */
  error?: string | null;
  className?: string;
}

type Field<Props> = Labelled & Omit<Props, keyof Labelled | "children">;

function Around({ label, hideLabel, help, error, children }: Labelled & { children: ReactNode }) {
  return (
    <>
      <Aria.Label className={hideLabel ? "visually-hidden" : "field-label"}>{label}</Aria.Label>
      {children}
      {help && (
        <Aria.Text slot="description" className="field-help">
          {help}
        </Aria.Text>
      )}
      <Aria.FieldError className="field-error">{error ?? undefined}</Aria.FieldError>
    </>
  );
}

function split<Props extends Labelled>({ label, hideLabel, help, error, className, ...rest }: Props) {
  const own = { ...rest, className: clsx("field", className), isInvalid: error ? true : undefined };
  return [{ label, hideLabel, help, error }, own] as const;
}

export function Form(props: { onSubmit: () => void; className?: string; children: ReactNode }) {
  return (
    <Aria.Form
      className={clsx("stack", props.className)}
      onSubmit={(event) => {
        event.preventDefault();
        // React's events rise through portals, so a dialog's form would submit the one that opened it.
        event.stopPropagation();
        props.onSubmit();
      }}
    >
      {props.children}
    </Aria.Form>
  );
}

type TextProps = Field<Aria.TextFieldProps> & { placeholder?: string; mono?: boolean; rows?: number };

/** With `rows` it is a text area of at least that height, which grows with its text. */
export function TextField({ placeholder, mono, rows, ...props }: TextProps) {
  const [around, own] = split(props);
  const input = { placeholder, className: clsx("input", { mono }), spellCheck: !mono };
  return (
    <Aria.TextField autoComplete="off" {...own}>
      <Around {...around}>
        {rows ? (
          <Aria.TextArea {...input} rows={rows} style={{ "--rows": rows } as CSSProperties} />
        ) : (
          <Aria.Input {...input} />
        )}
      </Around>
    </Aria.TextField>
  );
}

/** Empty, its value is NaN. */
export function NumberField({
  placeholder,
  ...props
}: Field<Aria.NumberFieldProps> & { placeholder?: string }) {
  const [around, own] = split(props);
  return (
    <Aria.NumberField {...own}>
      <Around {...around}>
        <Aria.Input className="input" placeholder={placeholder} />
      </Around>
    </Aria.NumberField>
  );
}

export function SearchField({
  label,
  ...props
}: { label: string } & Omit<Aria.SearchFieldProps, "className">) {
  return (
    <Aria.SearchField {...props} aria-label={label} className="search">
      <Search />
      <Aria.Input className="input" placeholder={label} />
    </Aria.SearchField>
  );
}

export interface Option<T extends string = string> {
  id: T;
  label: string;
  help?: string;
}

interface Choice<T extends string> {
  options: readonly Option<T>[];
  value: T | null;
  onChange: (value: T) => void;
}

type SelectProps<T extends string> = Labelled &
  Choice<T> & { placeholder?: string; isDisabled?: boolean; isRequired?: boolean };

export function Select<T extends string>({ options, onChange, ...props }: SelectProps<T>) {
  const [around, own] = split(props);
  return (
    <Aria.Select {...own} onChange={(key) => onChange(key as T)}>
      <Around {...around}>
        <Aria.Button className="input">
          <Aria.SelectValue className="grow truncate">
            {({ selectedText, defaultChildren }) => selectedText || defaultChildren}
          </Aria.SelectValue>
          <ChevronDown />
        </Aria.Button>
      </Around>
      <Aria.Popover className="popover" offset={4}>
        <Aria.ListBox className="options" items={options}>
          {({ label, help }) => (
            <Aria.ListBoxItem className="option" textValue={label}>
              {({ isSelected }) => (
                <>
                  <OptionText label={label} help={help} />
                  {isSelected && <Check />}
                </>
              )}
            </Aria.ListBoxItem>
          )}
        </Aria.ListBox>
      </Aria.Popover>
    </Aria.Select>
  );
}

export function OptionText({ label, help }: { label: string; help?: string }) {
  return (
    <span className="grow">
      <Aria.Text slot="label">{label}</Aria.Text>
      {help && (
        <Aria.Text slot="description" className="field-help">
          {help}
        </Aria.Text>
      )}
    </span>
  );
}

/** A few choices side by side, such as the views of a panel. */
export function Segments<T extends string>({
  label,
  options,
  value,
  onChange,
}: Choice<T> & { label: string }) {
  return (
    <Aria.ToggleButtonGroup
      aria-label={label}
      className="segments"
      disallowEmptySelection
      selectedKeys={value === null ? [] : [value]}
      onSelectionChange={([key]) => onChange(key as T)}
    >
      {options.map((option) => (
        <Aria.ToggleButton key={option.id} id={option.id}>
          {option.label}
        </Aria.ToggleButton>
      ))}
    </Aria.ToggleButtonGroup>
  );
}

export function Switch({ label, help, ...props }: Pick<Labelled, "label" | "help"> & Aria.SwitchFieldProps) {
  return (
    <Aria.SwitchField {...props}>
      <Aria.SwitchButton className="switch">
        {label}
        <span className="track" />
      </Aria.SwitchButton>
      {help && (
        <Aria.Text slot="description" elementType="p" className="field-help">
          {help}
        </Aria.Text>
      )}
    </Aria.SwitchField>
  );
}
