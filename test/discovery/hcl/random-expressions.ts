import fc from "fast-check";

type Type = "text" | "number" | "bool" | "list" | "map";
const TYPES: Type[] = ["text", "number", "bool", "list", "map"];

const words = (text: string): string[] => text.trim().split(/\s*(?:\n|;;)\s*/);

/** In a form, T, N, B, L and M in angle brackets stand for an expression of that type, and A for one of any. */
const LEAVES: Record<Type, string[]> = {
  text: words(String.raw`
    "a" ;; "b" ;; "" ;; "prod" ;; "eu-west-1" ;; "Live/Prod_x" ;; "a/b/../c/" ;; "/x//y.tf" ;; " a b\n" ;; "a,b,,c"
    "1" ;; "01" ;; "1.50" ;; "true" ;; "false" ;; "0" ;; "é" ;; "e\u0301" ;; "ß<&>" ;; "😀" ;; "$${"$"}{a}" ;; "%%{b}" ;; "a$" ;; "\"\\\t"`),
  number: words(
    "0 ;; 1 ;; 2 ;; 3 ;; -1 ;; 7 ;; 1.5 ;; 1.10 ;; 2.0 ;; 0.1 ;; 1e3 ;; 007 ;; 123456789012 ;; 123456789012345678901",
  ),
  bool: ["true", "false"],
  list: words(
    '[] ;; ["a"] ;; ["b", "a", "b"] ;; ["x", "", "y",] ;; [1, 2] ;; [1, "a", true] ;; [["a"], ["b", ["c"]]] ;; [{ a = "x" }, { a = 2 }]',
  ),
  map: words(
    '{} ;; { a = "x" } ;; { b = 1, a = 2 } ;; { a = "x", "b" : true, 1 = null } ;; { a = { b = "y" }, prod = ["p"] }',
  ),
};

const PATTERNS = String.raw`"[a-z]+" ;; "^(.)(.*)$" ;; "(?P<head>[^/]*)/(?P<tail>.*)" ;; "\\d*" ;; "(a)|(b)" ;; "-(\\w+)?" ;; "a|ab" ;; "^.*/live/([^/]+)"`;
const YAML = String.raw`"a: yes\nb: [1, 1.50, '2', ~, x y]" ;; "a: &x {b: 1}\nprod:\n  b: 2\n  <<: *x" ;; "on: 0x1f\na: 010\nb: 1.2.3\nprod: 1e3"
  "a: |\n  x\nb: 2001-01-02\nprod: \"no\"" ;; "---\na:\nb: -.5\nprod: 10.0.0.0/8 # c" ;; "a: 1\na: 2\nb: 1_000\nprod: 12:30"`;
const CHOICES: Record<string, string[]> = {
  P: words(PATTERNS),
  Y: words(YAML),
  S: words('"/" ;; "-" ;; "," ;; "a" ;; "" ;; "live/"'),
  K: words('"a" ;; "b" ;; "prod" ;; 1'),
  I: words("0 ;; 0 ;; 1 ;; 1 ;; 2 ;; -1"),
  R: words(String.raw`"/[-_/]/" ;; "/(a|b)+/" ;; "/x*/" ;; "/^(?P<n>.)/" ;; "/\\.tf$/"`),
  X: words('"" ;; "_" ;; "$1" ;; "$1x" ;; "$${1}x" ;; "$n$$"'),
};

const ofAnyType = (own: string): string[] =>
  words(`(<B> ? ${own} : ${own}) ;; (<B> ? ${own} : <A>) ;; (<B> ? ${own} : null) ;; try(<A>.a, ${own}) ;; try(${own}, <A>)
    [${own}, <A>][<I>] ;; { a = ${own}, (<K>) = <A> }.a ;; lookup(<M>, <K>, ${own}) ;; coalesce(${own}, ${own}) ;; "\${${own}}"
    jsondecode(jsonencode(${own})) ;; one([${own}]) ;; (<B> ? ${own} : <B> ? ${own} : ${own})`);

const FORMS: Record<Type, string[]> = {
  text: [
    ...ofAnyType("<T>"),
    ...words(`"x/\${<T>}/\${<N>}" ;; "\${<B>}-\${<T>}" ;; " a \${~ <T> ~} b " ;; "%{ if <B> } y %{~ else ~} n %{ endif }"
      "%{ if <B> }\${<N>}%{ endif }" ;; "%{ for k, v in <M> }\${k}=\${v},%{ endfor }" ;; "%{ for v in <L> ~} \${v} %{~ endfor }"
      lower(<T>) ;; upper(<T>) ;; title(<T>) ;; trimspace(<T>) ;; chomp(<T>) ;; trim(<T>, <S>) ;; strrev(<T>) ;; indent(2, <T>)
      trimprefix(<T>, <S>) ;; trimsuffix(<T>, <S>) ;; basename(<T>) ;; dirname(<T>) ;; basename(dirname(<T>)) ;; abspath(<T>)
      replace(<T>, <S>, <T>) ;; replace(<T>, <R>, <X>) ;; regex(<P>, <T>) ;; substr(<T>, <I>, <I>) ;; substr(<T>, <I>, 8)
      join(<S>, <L>) ;; join("/", <L>, <L>) ;; format("%s/%v", <T>, <A>) ;; format("%d-%03d%%", <N>, <N>) ;; format("%-5s|%4s|%q", <T>, <T>, <T>)
      format("%[2]s%[1]s", <T>, <N>) ;; format("%s-%s", <L>...) ;; tostring(<A>) ;; md5(<T>) ;; sha1(<T>) ;; sha256(<T>) ;; urlencode(<T>)
      base64encode(<T>) ;; base64decode(base64encode(<T>)) ;; jsonencode(<A>) ;; element(<L>, <I>) ;; <L>[<I>] ;; <L>.0 ;; <M>[<K>] ;; <M>.a
      element(reverse(split("/", <T>)), <I>) ;; [for p in [split("/", <T>)] : p[length(p) - 2]][0] ;; coalesce(<T>, <N>)
      [for p in [split("/", <T>)] : join("/", slice(p, 0, length(p) - 1))][0] ;; [for p in [compact(split("/", <T>))] : element(p, length(p) - 1)][0]`),
    "(<<EOT\n  a ${<T>}\n\\n $${b}\nEOT\n)",
    "(<<-EOT\n    a\n\n      ${<T>} \n   %{ if <B> ~}\n    b\n    %{~ endif }\n  EOT\n)",
    "(<<-EOT\n\t%{ for v in <L> ~}\n\t\t${v}\n\t%{ endfor ~}\n\tEOT\n)",
  ],
  number: [
    ...ofAnyType("<N>"),
    ...words(`(<N> + <N>) ;; (<N> - <N> * <N>) ;; (<N> / <N>) ;; (<N> % <N>) ;; (<N> - <N> - <N>) ;; (-<N>) ;; length(<L>) ;; length(<M>)
      length(<T>) ;; tonumber(<A>) ;; max(<N>, <N>) ;; min([<N>, <N>]...) ;; abs(<N>) ;; floor(<N>) ;; ceil(<N>) ;; index(<L>, <T>) ;; sum([<N>, <N>])`),
  ],
  bool: [
    ...ofAnyType("<B>"),
    ...words(`(<A> == <A>) ;; (<T> == <T>) ;; (<B> == "true") ;; (<N> != <T>) ;; (<N> == 1) ;; (<L> == <L>) ;; (<M> != <M>) ;; (<A> == null)
      (<N> < <N>) ;; (<N> >= <N>) ;; (<B> && <B>) ;; (<B> || <B> && !<B>) ;; (<N> + 1 > <N> == <B>) ;; can(<A>) ;; can(regex(<P>, <T>)) ;; tobool(<A>)
      contains(<L>, <A>) ;; startswith(<T>, <S>) ;; endswith(<T>, <S>) ;; strcontains(<T>, <S>) ;; alltrue([<B>, <B>]) ;; anytrue([<B>, <B>])`),
  ],
  list: [
    ...ofAnyType("<L>"),
    ...words(`[<T>, <T>] ;; [<A>, <A>] ;; split(<S>, <T>) ;; concat(<L>, <L>) ;; flatten([<L>, <A>]) ;; distinct(<L>) ;; compact(<L>) ;; sort(<L>)
      reverse(<L>) ;; slice(<L>, <I>, <I>) ;; keys(<M>) ;; values(<M>) ;; tolist(<L>) ;; toset(<L>) ;; setunion(<L>, <L>) ;; setsubtract(<L>, <L>)
      setintersection(<L>, <L>) ;; setproduct(<L>, <L>) ;; range(<I>, 3) ;; range(<I>) ;; regexall(<P>, <T>) ;; formatlist("%s.%s", <L>, <T>)
      coalescelist(<L>, <L>) ;; [for v in <L> : upper(v) if v != <T>] ;; [for k, v in <L> : k] ;; [for k, v in <M> : "\${k}\${v}" if <B>]
      <L>[*] ;; <A>[*] ;; <L>[*].a ;; (<L>).*.a ;; [{ a = <L> }][*].a[0] ;; [{ a = <L> }].*.a[0]`),
  ],
  map: [
    ...ofAnyType("<M>"),
    ...words(`{ a = <A>, b = <T> } ;; { (<T>) = <A>, "\${<K>}" = <A> } ;; merge(<M>, <M>) ;; merge([<M>, <M>]...) ;; merge([for v in <L> : { (v) = 1 }]...)
      tomap(<M>) ;; zipmap(<L>, <L>) ;; { for k, v in <M> : upper(k) => v } ;; { for v in <L> : v => <T> if <B> } ;; { for k, v in <L> : v => k... }
      yamldecode(<Y>) ;; jsondecode("{\\"a\\": 1.50, \\"b\\": [123456789012345678901, null]}")`),
  ],
};

const LETTERS: Record<string, Type> = { T: "text", N: "number", B: "bool", L: "list", M: "map" };

/** `names` are further leaves, which the tool's own files give. About one operand in twenty has the wrong type. */
export function randomExpressions(seed: number, count: number, names: Partial<Record<Type, string[]>>): string[] {
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: count * 40 });
  let used = 0;
  const pick = <T>(options: readonly T[]): T => options[numbers[used++ % numbers.length]! % options.length]!;
  const oneIn = (n: number): boolean => pick(Array.from({ length: n }, (_, index) => index === 0));

  function expression(wanted: Type | undefined, depth: number): string {
    if (oneIn(60)) return "null";
    const type = wanted === undefined || oneIn(20) ? pick(TYPES) : wanted;
    if (depth === 0) return `(${pick(names[type] && oneIn(3) ? names[type] : LEAVES[type])})`;
    return pick(FORMS[type]).replace(/<([A-Z])>/g, (_, letter: string) =>
      letter in CHOICES ? pick(CHOICES[letter]!) : expression(LETTERS[letter], oneIn(2) ? 0 : depth - 1),
    );
  }
  return Array.from({ length: count }, (_, index) => expression(pick(["text", ...TYPES]), 1 + (index % 3)));
}
