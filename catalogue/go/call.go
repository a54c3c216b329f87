// Function mode for Go. It shares a package with the submission, hence the prefix on every name.
package main

import (
	tollboxJSON "encoding/json"
	tollboxFmt "fmt"
	tollboxMath "math"
	tollboxOS "os"
	tollboxReflect "reflect"
	tollboxStrconv "strconv"
	tollboxStrings "strings"
	tollboxTime "time"
)

type tollboxValue = tollboxReflect.Value

// Names the value being converted, for the error message.
var tollboxSubject string

func tollboxRecord(key string, value any) {
	line, _ := tollboxJSON.Marshal(map[string]any{key: value})
	file, _ := tollboxOS.OpenFile("/tmp/.tollbox/record.jsonl", tollboxOS.O_WRONLY|tollboxOS.O_APPEND|tollboxOS.O_CREATE, 0o644)
	_, _ = file.Write(append(line, '\n'))
	_ = file.Close()
}

func tollboxUnfit(format string, values ...any) {
	tollboxRecord("unfit", tollboxSubject+" "+tollboxFmt.Sprintf(format, values...)+".")
	tollboxOS.Exit(0)
}

func tollboxThrew(kind string, cause any) {
	own := tollboxStrings.TrimPrefix(tollboxFmt.Sprintf("%T", cause), "*")
	tollboxRecord("threw", map[string]any{"types": []string{kind, own}, "message": tollboxFmt.Sprint(cause)})
}

func tollboxRecover() {
	if cause := recover(); cause != nil {
		tollboxThrew("panic", cause)
	}
}

type tollboxRequest struct {
	Args       []any
	ResultFrom *int
	Function   struct{ Parameters []struct{ Name string } }
	More       []struct{ Args []any }
	Separator  string
}

func tollboxRunCases(run func(tollboxRequest, any), function any) {
	var request tollboxRequest
	file, _ := tollboxOS.Open("/tmp/.tollbox/order.json")
	decoder := tollboxJSON.NewDecoder(file)
	decoder.UseNumber()
	_ = decoder.Decode(&request)
	for index := 0; index <= len(request.More); index++ {
		if index > 0 {
			request.Args = request.More[index-1].Args
		}
		began := tollboxTime.Now()
		run(request, function)
		if len(request.More) > 0 {
			_, _ = tollboxOS.Stdout.WriteString(request.Separator)
			_, _ = tollboxOS.Stderr.WriteString(request.Separator)
			tollboxRecord("took", tollboxTime.Since(began).Microseconds())
		}
	}
}

// A design problem: makes an object, and calls its methods in turn.
func tollboxCallMethods(request tollboxRequest, constructor any) {
	defer tollboxRecover()
	var object tollboxValue
	var results []any
	for index, name := range request.Args[0].([]any) {
		tollboxSubject = tollboxFmt.Sprintf("The call of `%s`", name)
		callee, given := tollboxReflect.ValueOf(constructor), request.Args[1].([]any)[index].([]any)
		if text := name.(string); index > 0 && text != "" {
			callee = object.MethodByName(tollboxStrings.ToUpper(text[:1]) + text[1:])
		}
		if !callee.IsValid() || callee.Type().NumIn() != len(given) {
			tollboxUnfit("finds nothing exported of that name that takes %d arguments", len(given))
		}
		var arguments []tollboxValue
		for place, value := range given {
			arguments = append(arguments, tollboxDecode(value, callee.Type().In(place)))
		}
		returned := append(callee.Call(arguments), tollboxValue{})[0]
		if index == 0 {
			object, returned = returned, tollboxValue{}
		}
		if object.Kind() != tollboxReflect.Pointer {
			pointer := tollboxReflect.New(object.Type())
			pointer.Elem().Set(object)
			object = pointer
		}
		results = append(results, tollboxEncode(returned, 1))
	}
	tollboxRecord("returned", results)
}

func tollboxCall(request tollboxRequest, function any) {
	describe := func(index int) {
		parameters := request.Function.Parameters
		tollboxSubject = "A parameter"
		if index < len(parameters) {
			tollboxSubject = "The parameter `" + parameters[index].Name + "`"
		}
	}
	if function == nil {
		describe(0)
		tollboxUnfit("belongs to a generic function, so its type is not known; add a plain function that calls it")
	}
	callee := tollboxReflect.ValueOf(function)
	count, isVariadic := callee.Type().NumIn(), callee.Type().IsVariadic()
	if len(request.Args) != count && !(isVariadic && len(request.Args) >= count-1) {
		tollboxSubject = "The case"
		tollboxUnfit("has the wrong number of arguments: the function takes %d", count)
	}
	var arguments []tollboxValue
	for index, given := range request.Args {
		describe(index)
		if isVariadic && index >= count-1 {
			arguments = append(arguments, tollboxDecode(given, callee.Type().In(count-1).Elem()))
		} else {
			arguments = append(arguments, tollboxDecode(given, callee.Type().In(index)))
		}
	}
	defer tollboxRecover()
	results := callee.Call(arguments)
	if last := len(results) - 1; last >= 0 && results[last].Type().String() == "error" {
		if !results[last].IsNil() {
			tollboxThrew("error", results[last].Interface())
			return
		}
		results = results[:last]
	}
	if request.ResultFrom != nil {
		results = arguments[*request.ResultFrom:][:1]
	}
	tollboxSubject = "The result"
	encoded := []any{nil}
	if len(results) > 0 {
		encoded = tollboxEncodeAll(results, 0)
	}
	if len(encoded) == 1 {
		tollboxRecord("returned", encoded[0])
	} else {
		tollboxRecord("returned", encoded)
	}
}

// The fields that lead to other nodes, if this is a pointer to a node.
func tollboxLinks(kind tollboxReflect.Type) []string {
	return map[string][]string{"*main.ListNode": {"Next"}, "*main.TreeNode": {"Left", "Right"}}[kind.String()]
}

func tollboxDecode(given any, kind tollboxReflect.Type) tollboxValue {
	value := tollboxReflect.New(kind).Elem()
	items, isArray := given.([]any)
	fields, isObject := given.(map[string]any)
	text, isText := given.(string)
	number, isNumber := given.(tollboxJSON.Number)
	var fault error
	switch family := kind.Kind(); {
	case given == nil && tollboxStrings.Contains("ptr slice map interface", family.String()) && !value.CanInt():
	case isArray && tollboxLinks(kind) != nil:
		return tollboxDecodeNodes(items, kind)
	case family == tollboxReflect.Pointer:
		value.Set(tollboxDecode(given, kind.Elem()).Addr())
	case family == tollboxReflect.Interface && kind.NumMethod() == 0:
		natural := given
		if isNumber && tollboxStrings.ContainsAny(string(number), ".eE") {
			natural = 0.0
		} else if isNumber {
			natural = 0
		}
		value.Set(tollboxDecode(given, tollboxReflect.TypeOf(natural)))
	case isText && (family == tollboxReflect.String || kind.String() == "[]uint8" || kind.String() == "[]int32"):
		value.Set(tollboxReflect.ValueOf(text).Convert(kind))
	case isText && len([]rune(text)) == 1 && (family == tollboxReflect.Uint8 || family == tollboxReflect.Int32):
		return tollboxDecode(tollboxJSON.Number(tollboxStrconv.Itoa(int([]rune(text)[0]))), kind)
	case value.CanFloat() && (text == "NaN" || tollboxStrings.HasSuffix(text, "Infinity")):
		real, _ := tollboxStrconv.ParseFloat(text, 64)
		value.SetFloat(real)
	case isArray && (family == tollboxReflect.Slice || family == tollboxReflect.Array && kind.Len() == len(items)):
		if family == tollboxReflect.Slice {
			value.Set(tollboxReflect.MakeSlice(kind, len(items), len(items)))
		}
		for index, item := range items {
			value.Index(index).Set(tollboxDecode(item, kind.Elem()))
		}
	case isObject && family == tollboxReflect.Map:
		value.Set(tollboxReflect.MakeMap(kind))
		for name, item := range fields {
			var key any = name
			if _, notNumber := tollboxStrconv.ParseFloat(name, 64); notNumber == nil && kind.Key().Kind() != tollboxReflect.String {
				key = tollboxJSON.Number(name)
			}
			value.SetMapIndex(tollboxDecode(key, kind.Key()), tollboxDecode(item, kind.Elem()))
		}
	case given == nil || isArray:
		fault = tollboxOS.ErrInvalid
	default:
		// Numbers, booleans and structs, by the standard rules.
		json, _ := tollboxJSON.Marshal(given)
		fault = tollboxJSON.Unmarshal([]byte(tollboxStrings.TrimSuffix(string(json), ".0")), value.Addr().Interface())
	}
	if fault != nil {
		tollboxUnfit("cannot be given %.60s where it has the type %s", tollboxFmt.Sprint(given), kind)
	}
	return value
}

func tollboxDecodeNodes(items []any, kind tollboxReflect.Type) tollboxValue {
	nodes := make([]tollboxValue, 2*len(items)+1)
	for index := range nodes {
		nodes[index] = tollboxReflect.New(kind).Elem()
		if index < len(items) && items[index] != nil {
			nodes[index].Set(tollboxReflect.New(kind.Elem()))
			val := nodes[index].Elem().FieldByName("Val")
			val.Set(tollboxDecode(items[index], val.Type()))
		}
	}
	children, links := nodes[1:], tollboxLinks(kind)
	for _, node := range nodes {
		for index := 0; index < len(links) && !node.IsNil(); index++ {
			node.Elem().FieldByName(links[index]).Set(children[0])
			children = children[1:]
		}
	}
	return nodes[0]
}

func tollboxEncodeAll(values []tollboxValue, depth int) []any {
	encoded := make([]any, len(values))
	for index, value := range values {
		encoded[index] = tollboxEncode(value, depth+1)
	}
	return encoded
}

func tollboxEncode(value tollboxValue, depth int) any {
	if depth > 240 {
		tollboxUnfit("nests more than 120 deep, or holds itself")
	}
	switch {
	case !value.IsValid():
		return nil
	case tollboxLinks(value.Type()) != nil:
		return tollboxEncodeAll(tollboxLevelOrder(value), depth)
	case value.CanInt():
		return value.Int()
	case value.CanUint():
		return value.Uint()
	case value.CanFloat():
		text := tollboxStrconv.FormatFloat(value.Float(), 'e', -1, value.Type().Bits())
		if tollboxMath.IsNaN(value.Float()) || tollboxMath.IsInf(value.Float(), 0) {
			return tollboxStrings.NewReplacer("+", "", "Inf", "Infinity").Replace(text)
		}
		return tollboxJSON.Number(text)
	case value.Type().String() == "*big.Int":
		return value.Interface()
	}
	var items []tollboxValue
	fields := map[string]any{}
	switch value.Kind() {
	case tollboxReflect.Bool:
		return value.Bool()
	case tollboxReflect.String:
		return value.String()
	case tollboxReflect.Pointer, tollboxReflect.Interface:
		return tollboxEncode(value.Elem(), depth+1)
	case tollboxReflect.Slice, tollboxReflect.Array:
		for index := 0; index < value.Len(); index++ {
			items = append(items, value.Index(index))
		}
		return tollboxEncodeAll(items, depth)
	case tollboxReflect.Map:
		if value.Type().Elem().Size() == 0 {
			return map[string]any{"\x00set": tollboxEncodeAll(value.MapKeys(), depth)}
		}
		for _, key := range value.MapKeys() {
			fields[tollboxFmt.Sprint(key)] = tollboxEncode(value.MapIndex(key), depth+1)
		}
	case tollboxReflect.Struct:
		for index := 0; index < value.NumField(); index++ {
			field := value.Type().Field(index)
			name, _, _ := tollboxStrings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				name = field.Name
			}
			fields[name] = tollboxEncode(value.Field(index), depth+1)
		}
	default:
		tollboxUnfit("holds a %s, which has no form in JSON", value.Type())
	}
	return fields
}

func tollboxLevelOrder(root tollboxValue) []tollboxValue {
	nodes, links := []tollboxValue{root}, tollboxLinks(root.Type())
	for index := 0; index < len(nodes); index++ {
		if len(nodes) > 4_000_000 {
			tollboxUnfit("has nodes that form a cycle")
		}
		if nodes[index] = nodes[index].Elem(); nodes[index].IsValid() {
			for _, link := range links {
				nodes = append(nodes, nodes[index].FieldByName(link))
			}
			nodes[index] = nodes[index].FieldByName("Val")
		}
	}
	for len(nodes) > 0 && !nodes[len(nodes)-1].IsValid() {
		nodes = nodes[:len(nodes)-1]
	}
	return nodes
}
