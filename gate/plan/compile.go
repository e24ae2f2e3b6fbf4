package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// KeyError is a fault of a Recipe, and the key where it is.
type KeyError struct {
	Key []string
	Err error
}

func (e *KeyError) Error() string { return e.Err.Error() }

func keyError(key []string, format string, args ...any) *KeyError {
	return &KeyError{Key: key, Err: fmt.Errorf(format, args...)}
}

// Compile checks a recipe and compiles its expressions.
func (r *Recipe) Compile() *KeyError {
	names := map[string]bool{toolUndo: true, toolBatch: true, toolGet: true, toolList: true, toolWithdraw: true}
	for _, tool := range r.Read {
		if slices.Contains(r.Deny, tool) || reserved(tool) {
			return keyError([]string{"read"}, "%q is also denied, or is the name of one of the gate's own tools", tool)
		}
		names[tool] = true
	}
	for _, tool := range slices.Sorted(maps.Keys(r.Write)) {
		name := r.planName(tool)
		var err *KeyError
		switch {
		case slices.Contains(r.Read, tool):
			err = keyError(nil, "%q is listed under read, so it would never become a plan", tool)
		case !ValidToolName(name):
			err = keyError([]string{"name"}, "%q is not a tool name: up to 128 letters, digits, dots, dashes and underscores", name)
		case names[name]:
			err = keyError([]string{"name"}, "another tool is already offered as %q", name)
		default:
			err = r.compileWrite(r.Write[tool])
		}
		if err != nil {
			err.Key = append([]string{"write", tool}, err.Key...)
			return err
		}
		names[name] = true
	}
	return nil
}

func (r *Recipe) compileWrite(w *Write) (fault *KeyError) {
	// Without a before table, result and before have no meaning.
	known := []string{varArgs}
	if w.Before != nil {
		known = append(known, varResult, varBefore)
	}
	compileAt := func(key, source string, required bool, variables ...string) *expression {
		if source == "" && !required {
			return nil
		}
		e, err := compile(source, variables)
		if err != nil && fault == nil {
			fault = &KeyError{Key: strings.Split(key, "."), Err: err}
		}
		return e
	}
	if b := w.Before; b != nil {
		if b.Tool == "" || r.Write[b.Tool] != nil {
			return keyError([]string{"before", "tool"}, "name a tool that only reads: it is called with no approval")
		}
		b.args = compileAt("before.args", b.Args, false, varArgs)
		b.value = compileAt("before.value", b.Value, false, varArgs, varResult)
		b.absent = compileAt("before.absent", b.Absent, false, varArgs, varError)
	} else if w.After != "" {
		return keyError([]string{"after"}, "after needs a before table, which says how to read the value")
	}
	w.label, w.after = compileAt("label", w.Label, false, known...), compileAt("after", w.After, false, known...)
	for i := range w.Rules {
		w.Rules[i].require = compileAt(fmt.Sprintf("rules.%d.require", i+1), w.Rules[i].Require, true, known...)
	}
	if u := w.Undo; u != nil {
		if via := r.Write[u.Tool]; w.After == "" || via == nil || via.Before == nil || slices.Contains(r.Deny, u.Tool) {
			return keyError([]string{"undo"}, "an undo must be able to notice drift: it needs after here, and a tool that is not denied and has a write table with before")
		}
		u.args = compileAt("undo.args", u.Args, true, varArgs, varBefore)
	}
	return fault
}
