package plan

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The variables of an expression.
const (
	varArgs   = "args"
	varResult = "result"
	varBefore = "before"
	varError  = "error"
	// varWarnings is for grants alone.
	varWarnings = "warnings"
)

const (
	// costLimit is in CEL's units: about one for each operation, or for ten characters that it reads.
	costLimit   = 1_000_000
	evalTimeout = 2 * time.Second
)

// environments holds one for each set of variables, since each takes much more memory than an expression does.
var environments sync.Map

func environment(variables []string) (*cel.Env, error) {
	key := strings.Join(variables, " ")
	if env, ok := environments.Load(key); ok {
		return env.(*cel.Env), nil
	}
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true)}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	if err == nil {
		environments.Store(key, env)
	}
	return env, err
}

type expression struct {
	source        string
	program       cel.Program
	result        *cel.Type
	needsResult   bool
	needsWarnings bool
	// keys are the keys that it may read in the arguments.
	keys []string
}

func compile(source string, variables []string) (*expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("an expression is required")
	}
	env, err := environment(variables)
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		place := fmt.Sprint("character ", first.Location.Column()+1)
		if strings.Contains(strings.TrimSpace(source), "\n") {
			place += fmt.Sprint(" of line ", first.Location.Line())
		}
		return nil, fmt.Errorf("%s, at %s; the variables here are %s", first.Message, place, strings.Join(variables, ", "))
	}
	e := &expression{source: source, result: ast.OutputType(), keys: argumentKeys(ast.NativeRep().Expr())}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		e.needsResult = e.needsResult || reference.Name == varResult
		e.needsWarnings = e.needsWarnings || reference.Name == varWarnings
	}
	e.program, err = env.Program(ast, cel.CostLimit(costLimit), cel.InterruptCheckFrequency(100))
	return e, err
}

// argumentKeys returns each key in a.key, a.?key, a['key'] or 'key' in a, unless a is part of the upstream's value.
func argumentKeys(root celast.Expr) (keys []string) {
	celast.PreOrderVisit(root, celast.NewExprVisitor(func(e celast.Expr) {
		if object, key := selection(e); key != "" {
			for outer, _ := selection(object); outer != nil; outer, _ = selection(object) {
				object = outer
			}
			if name := object.AsIdent(); name != varResult && name != varBefore {
				keys = append(keys, key)
			}
		}
	}))
	return keys
}

// selection returns what e looks into, if anything, and the key if that is a constant.
func selection(e celast.Expr) (object celast.Expr, key string) {
	if e.Kind() == celast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName()
	}
	var index celast.Expr
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		object, index = call.Args()[0], call.Args()[1]
	case operators.In:
		index, object = call.Args()[0], call.Args()[1]
	default:
		return nil, ""
	}
	constant, _ := index.AsLiteral().(types.String)
	return object, string(constant)
}

// scope holds the variables' values.
type scope map[string]any

// set gives a variable a JSON value. CEL decodes it only if an expression reads it, since it may be large.
func (s scope) set(name string, text jsontext.Value) {
	s[name] = func() any {
		v, err := decode(text)
		if err != nil {
			return types.WrapErr(err)
		}
		return withCELNumbers(v)
	}
}

// json evaluates e to a JSON value.
func (e *expression) json(s scope) (jsontext.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), evalTimeout)
	defer cancel()
	out, _, err := e.program.ContextEval(ctx, map[string]any(s))
	var v any
	if err == nil {
		v, err = native(out)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot evaluate `%s`: %.200w", e.source, err)
	}
	return json.Marshal(v, json.Deterministic(true))
}

// holds is true only if e evaluates to true.
func (e *expression) holds(s scope) (bool, error) {
	v, err := e.json(s)
	if err == nil && v.Kind() != 't' && v.Kind() != 'f' {
		err = fmt.Errorf("cannot evaluate `%s`: it is neither true nor false", e.source)
	}
	return v.Kind() == 't', err
}

// withCELNumbers replaces each number by the CEL value that is exactly that number.
func withCELNumbers(v any) any {
	switch v := v.(type) {
	case stdjson.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(string(v), 10, 64); err == nil {
			return n
		}
		if f, err := v.Float64(); err == nil && exact(strconv.FormatFloat(f, 'e', -1, 64)) == exact(string(v)) {
			return f
		}
		return longNumber(v)
	case []any:
		for i := range v {
			v[i] = withCELNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withCELNumbers(v[key])
		}
	}
	return v
}

func native(v ref.Val) (any, error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Uint, types.Double, types.String:
		return v.Value(), nil
	case longNumber:
		return jsontext.Value(v), nil
	case traits.Mapper:
		object := map[string]any{}
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key, ok := keys.Next().(types.String)
			if !ok {
				return nil, errors.New("the keys of a JSON object are strings")
			}
			member, err := native(v.Get(key))
			if err != nil {
				return nil, err
			}
			object[string(key)] = member
		}
		return object, nil
	case traits.Lister:
		var list []any
		for items := v.Iterator(); items.HasNext() == types.True; {
			item, err := native(items.Next())
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	}
	return nil, fmt.Errorf("a %s has no JSON form", v.Type().TypeName())
}

// longNumber is a number that a double would round, as it does 150.000000000000001 to a cap of 150.
// It can be passed on exactly, but not ordered or computed with, so a rule that tries refuses.
type longNumber string

var longNumberType = types.NewOpaqueType("number with too many digits")

func (n longNumber) Type() ref.Type { return longNumberType }
func (n longNumber) Value() any     { return n }

func (n longNumber) Equal(other ref.Val) ref.Val {
	m, ok := other.(longNumber)
	return types.Bool(ok && exact(string(n)) == exact(string(m)))
}

func (n longNumber) ConvertToType(t ref.Type) ref.Val {
	if t == types.StringType {
		return types.String(n)
	}
	return types.NewErr("a number has too many digits to convert")
}

func (n longNumber) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("a number has too many digits to convert")
}
