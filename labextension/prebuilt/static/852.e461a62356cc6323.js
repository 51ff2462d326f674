"use strict";(self.rspackChunktelo_jupyter=self.rspackChunktelo_jupyter||[]).push([[852],{22(e,t,o){var n=o(23),i=o.n(n),r=o(24),s=(o.n(r))()(i());s.push([e.id,`.telo-button {
  padding: 2px 10px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / 1.4 var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
  user-select: none;
}

.telo-button:hover {
  background: var(--jp-layout-color2);
}

.telo-button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: 1px;
}

/* In a margin of its own, where it stays in sight however long the answer grows. */
.telo-stop {
  position: sticky;
  top: 4px;
  align-self: flex-start;
  margin: 0 4px 4px 8px;
}

.telo-stop .telo-button::before {
  content: '';
  display: inline-block;
  width: 8px;
  height: 8px;
  margin-right: 6px;
  background: var(--jp-error-color1);
}

/* After a reload the draft stands in for the live view. */
.jp-Cell:has(.telo-stop) .telo-unfinished {
  display: none;
}

.telo-approval {
  display: flex;
  flex-wrap: wrap;
  gap: 6px;
  margin: 6px 0;
}

/* Below the outputs, when no card shows the call. */
.jp-Cell > .telo-approval {
  margin-left: calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
}

.telo-approval .telo-asked {
  width: 100%;
  color: var(--jp-content-font-color1);
  overflow-wrap: anywhere;
  white-space: pre-wrap;
}

.jp-Cell:has(.telo-approval) .jp-Stdin-prompt {
  word-break: normal;
  overflow-wrap: anywhere;
}

.jp-Cell:has(.jp-Stdin) .telo-asked {
  display: none;
}

.telo-approval .telo-button:first-of-type {
  border-color: var(--jp-brand-color1);
  background: var(--jp-brand-color1);
  color: var(--jp-ui-inverse-font-color1);
}

.telo-code-buttons {
  display: flex;
  float: right;
  gap: 4px;
  margin: -2px -6px 0 8px;
}

.telo-code-buttons .telo-button {
  padding: 1px 7px;
  font-size: 11px;
}

@media print {
  .telo-button {
    display: none;
  }
}
`,""]),o.d(t,{},{A:s})},15(e,t,o){var n=o(16),i=o.n(n),r=o(17),s=o.n(r),l=o(18),a=o.n(l),d=o(19),c=o.n(d),u=o(20),p=o.n(u),h=o(21),f=o.n(h),g=o(22),m={};m.styleTagTransform=f(),m.setAttributes=c(),m.insert=a().bind(null,"head"),m.domAPI=s(),m.insertStyleElement=p(),i()(g.A,m),g.A&&g.A.locals&&g.A.locals},14(e,t,o){o(15);let n=[["Allow","Allow this call","y"],["Always","Always allow this tool","a"],["Deny","Deny this call","n"]];function i(e,t,...o){let n=document.createElement(e);return n.className=t,n.append(...o),n}function r(e,t,o){let n=i("button","telo-button",e);return n.type="button",n.title=n.ariaLabel=t,n.addEventListener("click",e=>e.detail<2&&o(n)),n}function s(e,t,...o){let n=i("div",e,...o);return n.setAttribute("role","group"),n.ariaLabel=t,n.dataset.lmSuppressShortcuts="true",n}function l(e){return e.hasClass("jp-OutputArea-stdin-item")&&!e.hasClass("jp-OutputArea-stdin-hiding")}o.d(t,{},{y:class{#e;#t;#o=new Map;#n=0;constructor(e,t){this.#e=e.content,this.#t=t;let o=()=>this.#n||=requestAnimationFrame(()=>this.#i()),n=new MutationObserver(e=>{e.some(({target:e})=>!e.closest(".cm-editor"))&&o()});n.observe(this.#e.node,{childList:!0,subtree:!0}),t.listeners.add(o),e.disposed.connect(()=>{n.disconnect(),t.listeners.delete(o),cancelAnimationFrame(this.#n)})}#i(){for(let e of(this.#n=0,this.#e.node.querySelectorAll(".telo-output .highlight > pre:first-child:not(.telo-draft *)")))e.before(this.#r(e));let e=new Set,t=(t,o,n)=>{e.add(t);let i=this.#o.get(t)??n();this.#o.set(t,i),i.node.parentNode!==o&&o.append(i.node)};for(let{cell:e,question:o}of this.#t.views.values()){let n=this.#e.widgets.find(t=>t.model.id===e),i=n?.outputArea?.node.parentNode;if(i&&t(e,i,()=>this.#s(n)),i&&o){let e=[...n.outputArea.node.getElementsByClassName(`telo-slot-${o.id}`)].find(e=>e.offsetParent);t(o.id,e??n.node,()=>this.#l(n,o))}}for(let[t,{node:o,cell:n,end:i}]of this.#o)e.has(t)||(o.contains(document.activeElement)&&n.node.focus({preventScroll:!0}),this.#o.delete(t),o.remove(),i?.())}#s(e){return{cell:e,node:s("telo-stop","Running",r("Stop","Stop this run",()=>this.#t.stop()))}}#l(e,t){let o=n.map(([e,o,n])=>r(e,o,()=>this.#t.answer(t,n))),a=t.text.slice(0,t.text.lastIndexOf("?")+1),d=s("telo-approval",a,i("code","telo-asked",a),...o),[c]=e.outputArea.widgets.filter(l).slice(-1);return{cell:e,node:d,end:()=>{c&&!c.isDisposed&&l(c)&&(c.node.contains(document.activeElement)&&e.node.focus({preventScroll:!0}),c.dispose())}}}#r(e){let t=r("Copy","Copy this code",async t=>{t.textContent=await async function(e){if(navigator.clipboard)return navigator.clipboard.writeText(e).then(()=>!0,()=>!1);let t=t=>{t.clipboardData.setData("text/plain",e),t.preventDefault()};document.addEventListener("copy",t,{once:!0});let o=document.execCommand("copy");return document.removeEventListener("copy",t),o}(e.innerText)?"Copied":"Not copied",setTimeout(()=>t.textContent="Copy",1500)});return t.ariaLive="polite",s("telo-code-buttons","Code",t,r("Insert below","Insert below, as a new cell",()=>{let t=this.#e,o=t.widgets.findIndex(t=>t.node.contains(e))+1,n={cell_type:"code",source:e.innerText,metadata:{trusted:!0}};t.model.sharedModel.insertCell(o,n),t.activeCellIndex=o,t.deselectAll(),t.activate()}))}}})},27(e,t,o){let n="application/vnd.jupyter.widget-view+json",i={output_type:"display_data",data:{"text/plain":""},metadata:{}};function r(e){return Array.from({length:e.outputs?.length??0},(t,o)=>({...e.outputs.get(o).metadata.telo,index:o})).filter(({request:e})=>"string"==typeof e)}function s(e,t){return t>0?e.outputs.get(t-1).data[n]?.model_id:void 0}function l(e){return new DOMParser().parseFromString(e,"text/html").body}o.d(t,{},{F:function(e){for(let{index:t}of r(e))s(e,t)&&e.outputs.set(t-1,i)},M:function(e,t){let o=e=>t.get(e)?.value??t.get(e)?.children?.map(o).join("");for(let{index:t}of r(e)){let n=e.outputs.get(t).toJSON(),i=o(`IPY_MODEL_${s(e,t)}`),r=l(n.data["text/html"]??""),a=r.querySelector(".telo-output");if(i&&a){let o=a.firstChild;a.replaceChildren(o,...function(e){let t=l(`<div class="telo-live">${e}</div>`).firstChild;for(let e of t.querySelectorAll("style")){let o=new CSSStyleSheet;for(let n of(o.replaceSync(e.textContent),[...o.cssRules].filter(e=>e.selectorText)))for(let e of t.querySelectorAll(n.selectorText))e.style.cssText=n.style.cssText+e.style.cssText;e.remove()}return t.childNodes}(i)),e.outputs.set(t,{...n,data:{...n.data,"text/html":r.innerHTML}})}}},R:n,Z:i,e:r})},2(e,t,o){o.r(t);var n=o(3),i=o(9),r=o(10),s=o(11),l=o(12),a=o(13),d=o(14),c=o(25),u=o(26),p=o(28);let h=i.StreamLanguage.define({name:"prompt",token:e=>void e.skipToEnd()}),f=[n.o(),i.indentUnit.of("  "),c.Z(p.H)],g=[h,s.EditorView.lineWrapping,c.Z(p.Y)],m=[c.Z(p.w)];function y(e){return/^\s*%%telo(\s|$)/.test(e)?f:/^\s*%%ai_(text|stream|agent|map|eval|fix|image)(\s|$)/.test(e)?g:m}let v=[{id:"telo-jupyter:highlighting",description:"Highlights %%telo cells as YAML, and prompts as prose.",autoStart:!0,requires:[l.IEditorExtensionRegistry],activate(e,t){t.addExtension({name:"telo-jupyter:highlighting",factory:({model:e})=>{var t;let o,n;return"code"===e.sharedModel.cell_type?l.EditorExtensionRegistry.createImmutableExtension((t=e.sharedModel.getSource(),o=new r.Compartment,n=r.EditorState.transactionExtender.of(e=>{let t=e.docChanged&&y(e.newDoc.sliceString(0,200));return t&&t!==o.get(e.startState)?{effects:o.reconfigure(t)}:null}),[r.Prec.highest(o.of(y(t))),n,c.w])):null}})}},{id:"telo-jupyter:completions",description:"Leaves completion in our magics to the kernel.",autoStart:!0,requires:[a.ICompletionProviderManager],activate(e,t){e.restored.then(()=>{let e=t.getProviders?.().get(a.CONTEXT_PROVIDER_ID);if(e){let t=e.fetch.bind(e);e.fetch=async(e,...o)=>y(e.text)!==m||p.l(e.text.slice(0,e.offset))?{start:e.offset,end:e.offset,items:[]}:t(e,...o)}})}},{id:"telo-jupyter:buttons",description:"Adds buttons to answers and agents, and carries a run over a reload.",autoStart:!0,activate(e){let t=new WeakMap;e.docRegistry.addWidgetExtension("Notebook",{createNew(e,o){t.set(o,t.get(o)??new u.n(o)),new d.y(e,t.get(o))}})}}];o.d(t,{},{default:v})},25(e,t,o){var n=o(9),i=o(11);let r=(e,t="normal")=>({color:`var(--jp-${e})`,fontWeight:t,fontStyle:"normal"}),s=i.EditorView.baseTheme({".cm-telo-magic":r("mirror-editor-operator-color","bold"),".cm-telo-name":r("mirror-editor-variable-color","bold"),".cm-telo-option":r("mirror-editor-builtin-color"),".cm-telo-value":r("mirror-editor-string-color"),".cm-telo-prose":r("content-font-color1"),".cm-telo-key":r("mirror-editor-def-color"),".cm-telo-number":r("mirror-editor-number-color"),".cm-telo-tag":r("mirror-editor-keyword-color","bold"),".cm-telo-expression":{...r("mirror-editor-operator-color"),backgroundColor:"rgba(128, 128, 128, 0.14)",borderRadius:"3px"}});o.d(t,{},{Z:function(e){let t=t=>i.Decoration.set([...e(t.doc.toString(),(0,n.syntaxTree)(t))].filter(([e,t])=>e<t).map(([e,t,o])=>i.Decoration.mark({class:`cm-telo-${o}`}).range(e,t)),!0);return i.ViewPlugin.define(e=>({decorations:t(e.state),update({docChanged:e,startState:o,state:i}){(e||(0,n.syntaxTree)(o)!==(0,n.syntaxTree)(i))&&(this.decorations=t(i))}}),{decorations:e=>e.decorations})},w:s})},26(e,t,o){var n=o(27);let i=["display_data","execute_result","stream","error"];o.d(t,{},{n:class{views=new Map;listeners=new Set;#a=new Map;#d=!1;#c=new Map;#u;constructor(e){this.#u=e;let t=e.sessionContext,o=()=>this.#p();window.addEventListener("pagehide",o),e.disposed.connect(()=>window.removeEventListener("pagehide",o)),e.saveState.connect((e,t)=>"started"===t&&this.#h()),t.statusChanged.connect((e,t)=>{["restarting","autorestarting","dead"].includes(t)&&this.#f()}),e.ready.then(()=>{this.#g(),t.kernelChanged.connect(()=>this.#m()),this.#m()})}get #y(){return this.#u.sessionContext.session?.kernel}get #v(){return[...this.#u.model.cells]}#x(e){return this.#v.find(t=>t.id===e&&"code"===t.type)}stop(){return this.#y?.interrupt()}answer(e,t){let o={msg_type:"input_request",msg_id:e.id};this.#y?.sendInputReply({status:"ok",value:t},o)}#m(){for(let e of(this.#f(),this.#y?.anyMessage.connect((e,{msg:t,direction:o})=>{e===this.#y&&("recv"===o&&"iopub"===t.channel?this.#w(t):"execute_request"===t.header.msg_type&&this.#b(e=>e.id===t.metadata.cellId))}),this.#v))for(let{request:t}of n.e(e))this.#a.set(t,e);this.#y&&this.#a.size&&this.#S().catch(()=>{})}async #S(){this.#d=!0;let e=await this.#y.requestExecute({code:"",silent:!0,user_expressions:{outputs:"__import__('sys').modules['telo_jupyter.notebook.latest'].outputs()"}}).done;this.#d=!1;let t=e.content.user_expressions?.outputs?.data?.["application/json"]??{};for(let e of this.#v)for(let{index:o,request:i,count:r}of n.e(e))Object.hasOwn(t,i)&&(n.F(e),e.outputs.set(o,{...n.Z,data:t[i]}),e.executionCount=r)}#w({header:e,parent_header:t,content:o}){let r=e.msg_type,s="update_display_data"===r&&o.data["application/vnd.telo.status+json"];if(s)this.#k(s,t.session!==this.#y.clientId);else if("status"===r&&"idle"===o.execution_state)this.#_(e=>e.request===t.msg_id),this.#b((e,o)=>o===t.msg_id);else if(this.#a.has(t.msg_id))!function(e,t,{transient:o,...r}){let s=n.e(e).at(-1);if("update_display_data"===t&&o?.display_id?.startsWith("telo-draft")){let t={...r,output_type:"display_data"};s?e.outputs.set(s.index,t):e.outputs.add(t),e.executionCount=s?.count??null}else i.includes(t)&&!r.data?.[n.R]&&e.outputs.add({...r,output_type:t})}(this.#a.get(t.msg_id),r,o);else if(this.views.size&&["comm_open","comm_msg"].includes(r)){let e=`IPY_MODEL_${o.comm_id}`;this.#c.set(e,{...this.#c.get(e),...o.data?.state})}}#k(e,t){let o=this.#x(e.cell);e.running&&!this.views.has(e.view)&&o&&t&&this.#d&&(this.#a.has(e.request)||(this.#a.set(e.request,o),o.outputs.clear()),n.F(o),o.executionState="running"),this.views.set(e.view,e),this.#_(e=>!e.running)}#_(e){let t=this.views.size;[...this.views.values()].filter(e).forEach(({view:e})=>this.views.delete(e)),this.views.size||this.#c.clear(),t&&this.listeners.forEach(e=>e())}#b(e){for(let[t,o]of this.#a)e(o,t)&&(this.#a.delete(t),o.executionState="idle")}#C(){return[...this.views.values()].map(e=>this.#x(e.cell)).filter(Boolean)}#h(){this.#C().forEach(e=>n.M(e,this.#c))}#f(){this.#h(),this.#C().forEach(n.F),this.#_(()=>!0),this.#b(()=>!0),this.#d=!1}get #j(){return`telo-jupyter:running:${this.#u.path}`}#p(){this.#h();let e=this.#C().map(e=>[this.#v.indexOf(e),e.toJSON()]);e.length&&!this.#u.model.collaborative&&sessionStorage.setItem(this.#j,JSON.stringify(e))}#g(){let e=JSON.parse(sessionStorage.getItem(this.#j)??"[]");sessionStorage.removeItem(this.#j);let t=this.#u.model.sharedModel;for(let[o,i]of e){if(!this.#x(i.id)){let e={cell_type:"code",id:i.id,metadata:i.metadata};t.insertCell(Math.min(o,t.cells.length),e)}let e=this.#x(i.id);e.sharedModel.setSource(i.source),e.outputs.clear(),i.outputs.forEach(t=>e.outputs.add(t)),n.F(e)}}}})},28(e,t,o){let n=/^([ \t]*(?:(?:[\w., ]|\[[^\]\n]*\])+=[ \t]*)?)(%(?:ai_(?:text|stream|agent|map|eval|fix|image)|telo)\b.*)/gm,i=/"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\.|[{}]/g,r=/(?:\$\{\{.*?\}\}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\([^)]*\)|\[[^\]]*\]|\S)+/g,s=/^(--[A-Za-z][\w-]*|-[io])(=|$)/,l=["--code","--confidence","--dry-run","--fresh","--join","--raw"],a=/^(true|false|null|~|[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$/i,d=["Literal","QuotedLiteral","BlockLiteralContent"];function*c(e,t,o){let[n,...i]=e.slice(t,o).matchAll(r),a=(e,o)=>[t+e.index,t+e.index+e[0].length,o],d=/ai_(map|eval)$/.test(n[0])?["name","prose"]:["name"],[c,p,h]=[a(n)[1],!1,!1];for(let t of(yield a(n,"magic"),i)){let o=s.exec(t[0]);if(h)yield*u(e,c,a(t)[1],p,"value"),h=!1;else if(o||"--"===t[0])yield a(t,"option"),p||="--raw"===t[0],h=o?.[2]===""&&!l.includes(t[0]);else if(d.length)yield a(t,d.shift());else break;if(c=a(t)[1],"--"===t[0])break}return yield*u(e,c,o,p),p}function*u(e,t,o,n,i="prose"){for(let r of n?[]:p(e,t,o))yield[t,r[0],i],yield r,t=r[1];yield[t,o,i]}function*p(e,t,o){let n=e.slice(t,o);for(let e=n.indexOf("${{");e>=0;){let o=function(e,t){let o=0;for(let{0:n,index:r}of(i.lastIndex=t,e.matchAll(i))){if("}"===n&&0===o&&"}"===e[r+1])return r+2;o=Math.max(0,o+("{"===n)-("}"===n))}return null}(n,e+3);yield[t+e,t+(o??e+3),"expression"],e=o?n.indexOf("${{",o):-1}}o.d(t,{},{H:function(e,t){let o=e.indexOf("%%telo"),n=[[o,o+6,"magic"]],i=null;return t.iterate({enter({name:t,from:o,to:r,node:s}){if("Tag"===t)i=e.slice(o,r),n.push([o,r,"tag"]);else if("DirectiveEnd"===t)n.push([o,r,"magic"]);else if(d.includes(t)){let t="Tagged"===s.parent.name||s.parent.parent?.name==="Tagged",o=/Sequence|Mapping/.test(s.parent.name);n.push(...function(e,{name:t,from:o,to:n,parent:i},r){return"Key"===i.name?[[o,n,"key"]]:"!ref"===r||"!cel"===r?[[o,n,"!ref"===r?"name":"expression"]]:"Literal"===t&&a.test(e.slice(o,n))?[[o,n,"number"]]:"!literal"===r?[]:p(e,o,n)}(e,s,t&&!o?i:null))}}}),n},Y:function*(e){let t=e.indexOf("%%"),o=(e+"\n").indexOf("\n",t),n=yield*c(e,t,o);yield*n?[]:p(e,o,e.length)},l:function(e){return e.slice(e.lastIndexOf("\n")+1).search(n)>=0},w:function*(e,t){for(let o of e.matchAll(n)){let n=o.index+o[1].length;t.resolveInner(n,1).name.endsWith("String")||(yield*c(e,n,n+o[2].length))}}})}}]);