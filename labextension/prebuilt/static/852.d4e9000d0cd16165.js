"use strict";(self.rspackChunktelo_jupyter=self.rspackChunktelo_jupyter||[]).push([[852],{22(e,t,o){var i=o(23),n=o.n(i),s=o(24),r=(o.n(s))()(n());r.push([e.id,`.telo-button {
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
  color: var(--jp-ui-font-color2);
  font-size: 11px;
}

@media print {
  .telo-button {
    display: none;
  }
}
`,""]),o.d(t,{},{A:r})},15(e,t,o){var i=o(16),n=o.n(i),s=o(17),r=o.n(s),l=o(18),a=o.n(l),d=o(19),c=o.n(d),u=o(20),p=o.n(u),h=o(21),f=o.n(h),g=o(22),m={};m.styleTagTransform=f(),m.setAttributes=c(),m.insert=a().bind(null,"head"),m.domAPI=r(),m.insertStyleElement=p(),n()(g.A,m),g.A&&g.A.locals&&g.A.locals},14(e,t,o){o(15);let i=[["Allow","Allow this call","y"],["Always","Always allow this tool","a"],["Deny","Deny this call","n"]];function n(e,t,...o){let i=document.createElement(e);return i.className=t,i.append(...o),i}function s(e,t,o){let i=n("button","telo-button",e);return i.type="button",i.title=i.ariaLabel=t,i.addEventListener("click",e=>e.detail<2&&o(i)),i}function r(e,t,...o){let i=n("div",e,...o);return i.setAttribute("role","group"),i.ariaLabel=t,i.dataset.lmSuppressShortcuts="true",i}function l(e){return e.hasClass("jp-OutputArea-stdin-item")&&!e.hasClass("jp-OutputArea-stdin-hiding")}o.d(t,{},{y:class{#e;#t;#o=new Map;#i=0;constructor(e,t){this.#e=e.content,this.#t=t;let o=()=>this.#i||=requestAnimationFrame(()=>this.#n()),i=new MutationObserver(e=>{e.some(({target:e})=>!e.closest(".cm-editor"))&&o()});i.observe(this.#e.node,{childList:!0,subtree:!0}),t.listeners.add(o),e.disposed.connect(()=>{i.disconnect(),t.listeners.delete(o),cancelAnimationFrame(this.#i)})}#n(){for(let e of(this.#i=0,this.#e.node.querySelectorAll(".telo-output .highlight > pre:first-child:not(.telo-draft *)")))e.before(this.#s(e));let e=new Set,t=(t,o,i)=>{e.add(t);let n=this.#o.get(t)??i();this.#o.set(t,n),n.node.parentNode!==o&&o.append(n.node)};for(let{cell:e,question:o}of this.#t.views.values()){let i=this.#e.widgets.find(t=>t.model.id===e),n=i?.outputArea?.node.parentNode;if(n&&t(e,n,()=>this.#r(i)),n&&o){let e=[...i.outputArea.node.getElementsByClassName(`telo-slot-${o.id}`)].find(e=>e.offsetParent);t(o.id,e??i.node,()=>this.#l(i,o))}}for(let[t,{node:o,cell:i,end:n}]of this.#o)e.has(t)||(o.contains(document.activeElement)&&i.node.focus({preventScroll:!0}),this.#o.delete(t),o.remove(),n?.())}#r(e){return{cell:e,node:r("telo-stop","Running",s("Stop","Stop this run",()=>this.#t.stop()))}}#l(e,t){let o=i.map(([e,o,i])=>s(e,o,()=>this.#t.answer(t,i))),a=t.text.slice(0,t.text.lastIndexOf("?")+1),d=r("telo-approval",a,n("code","telo-asked",a),...o),[c]=e.outputArea.widgets.filter(l).slice(-1);return{cell:e,node:d,end:()=>{c&&!c.isDisposed&&l(c)&&(c.node.contains(document.activeElement)&&e.node.focus({preventScroll:!0}),c.dispose())}}}#s(e){let t=s("Copy","Copy this code",async t=>{t.textContent=await async function(e){if(navigator.clipboard)return navigator.clipboard.writeText(e).then(()=>!0,()=>!1);let t=t=>{t.clipboardData.setData("text/plain",e),t.preventDefault()};document.addEventListener("copy",t,{once:!0});let o=document.execCommand("copy");return document.removeEventListener("copy",t),o}(e.innerText)?"Copied":"Not copied",setTimeout(()=>t.textContent="Copy",1500)});return t.ariaLive="polite",r("telo-code-buttons","Code",t,s("Insert below","Insert below, as a new cell",()=>{let t=this.#e,o=t.widgets.findIndex(t=>t.node.contains(e))+1,i={cell_type:"code",source:e.innerText,metadata:{trusted:!0}};t.model.sharedModel.insertCell(o,i),t.activeCellIndex=o,t.deselectAll(),t.activate()}))}}})},27(e,t,o){let i="application/vnd.jupyter.widget-view+json",n={output_type:"display_data",data:{"text/plain":""},metadata:{}};function s(e){return Array.from({length:e.outputs?.length??0},(t,o)=>({index:o,request:e.outputs.get(o).metadata.telo?.request})).filter(({request:e})=>"string"==typeof e)}function r(e,t){return t>0?e.outputs.get(t-1).data[i]?.model_id:void 0}function l(e){return new DOMParser().parseFromString(e,"text/html").body}o.d(t,{},{F:function(e){for(let{index:t}of s(e))r(e,t)&&e.outputs.set(t-1,n)},M:function(e,t){let o=e=>t.get(e)?.value??t.get(e)?.children?.map(o).join("");for(let{index:t}of s(e)){let i=e.outputs.get(t).toJSON(),n=o(`IPY_MODEL_${r(e,t)}`),s=l(i.data["text/html"]??""),a=s.querySelector(".telo-output");if(n&&a){let o=a.firstChild;a.replaceChildren(o,...function(e){let t=l(`<div class="telo-live">${e}</div>`).firstChild;for(let e of t.querySelectorAll("style")){let o=new CSSStyleSheet;for(let i of(o.replaceSync(e.textContent),[...o.cssRules].filter(e=>e.selectorText)))for(let e of t.querySelectorAll(i.selectorText))e.style.cssText=i.style.cssText+e.style.cssText;e.remove()}return t.childNodes}(n)),e.outputs.set(t,{...i,data:{...i.data,"text/html":s.innerHTML}})}}},R:i,Z:n,e:s})},2(e,t,o){o.r(t);var i=o(3),n=o(9),s=o(10),r=o(11),l=o(12),a=o(13),d=o(14),c=o(25),u=o(26),p=o(28);let h=n.StreamLanguage.define({name:"prompt",token:e=>void e.skipToEnd()}),f=[i.o(),n.indentUnit.of("  "),c.Z(p.H)],g=[h,r.EditorView.lineWrapping,c.Z(p.Y)],m=[c.Z(p.w)];function y(e){return/^\s*%%telo(\s|$)/.test(e)?f:/^\s*%%ai_(text|stream|agent|map|fix)(\s|$)/.test(e)?g:m}let x=[{id:"telo-jupyter:highlighting",description:"Highlights %%telo cells as YAML, and prompts as prose.",autoStart:!0,requires:[l.IEditorExtensionRegistry],activate(e,t){t.addExtension({name:"telo-jupyter:highlighting",factory:({model:e})=>{var t;let o,i;return"code"===e.sharedModel.cell_type?l.EditorExtensionRegistry.createImmutableExtension((t=e.sharedModel.getSource(),o=new s.Compartment,i=s.EditorState.transactionExtender.of(e=>{let t=e.docChanged&&y(e.newDoc.sliceString(0,200));return t&&t!==o.get(e.startState)?{effects:o.reconfigure(t)}:null}),[s.Prec.highest(o.of(y(t))),i,c.w])):null}})}},{id:"telo-jupyter:completions",description:"Leaves completion in our magics to the kernel.",autoStart:!0,requires:[a.ICompletionProviderManager],activate(e,t){e.restored.then(()=>{let e=t.getProviders?.().get(a.CONTEXT_PROVIDER_ID);if(e){let t=e.fetch.bind(e);e.fetch=async(e,...o)=>y(e.text)!==m||p.l(e.text.slice(0,e.offset))?{start:e.offset,end:e.offset,items:[]}:t(e,...o)}})}},{id:"telo-jupyter:buttons",description:"Adds buttons to answers and agents, and carries a run over a reload.",autoStart:!0,activate(e){let t=new WeakMap;e.docRegistry.addWidgetExtension("Notebook",{createNew(e,o){t.set(o,t.get(o)??new u.n(o)),new d.y(e,t.get(o))}})}}];o.d(t,{},{default:x})},25(e,t,o){var i=o(9),n=o(11);let s=(e,t="normal")=>({color:`var(--jp-${e})`,fontWeight:t,fontStyle:"normal"}),r=n.EditorView.baseTheme({".cm-telo-magic":s("mirror-editor-operator-color","bold"),".cm-telo-name":s("mirror-editor-variable-color","bold"),".cm-telo-option":s("mirror-editor-builtin-color"),".cm-telo-value":s("mirror-editor-string-color"),".cm-telo-prose":s("content-font-color1"),".cm-telo-key":s("mirror-editor-def-color"),".cm-telo-number":s("mirror-editor-number-color"),".cm-telo-tag":s("mirror-editor-keyword-color","bold"),".cm-telo-expression":{...s("mirror-editor-operator-color"),backgroundColor:"rgba(128, 128, 128, 0.14)",borderRadius:"3px"}});o.d(t,{},{Z:function(e){let t=t=>n.Decoration.set([...e(t.doc.toString(),(0,i.syntaxTree)(t))].filter(([e,t])=>e<t).map(([e,t,o])=>n.Decoration.mark({class:`cm-telo-${o}`}).range(e,t)),!0);return n.ViewPlugin.define(e=>({decorations:t(e.state),update({docChanged:e,startState:o,state:n}){(e||(0,i.syntaxTree)(o)!==(0,i.syntaxTree)(n))&&(this.decorations=t(n))}}),{decorations:e=>e.decorations})},w:r})},26(e,t,o){var i=o(27);let n=["display_data","execute_result","stream","error"];o.d(t,{},{n:class{views=new Map;listeners=new Set;#a=new Map;#d=!1;#c=new Map;#u;constructor(e){this.#u=e;let t=e.sessionContext,o=()=>this.#p();window.addEventListener("pagehide",o),e.disposed.connect(()=>window.removeEventListener("pagehide",o)),e.saveState.connect((e,t)=>"started"===t&&this.#h()),t.statusChanged.connect((e,t)=>{["restarting","autorestarting","dead"].includes(t)&&this.#f()}),e.ready.then(()=>{this.#g(),t.kernelChanged.connect(()=>this.#m()),this.#m()})}get #y(){return this.#u.sessionContext.session?.kernel}get #x(){return[...this.#u.model.cells]}#v(e){return this.#x.find(t=>t.id===e&&"code"===t.type)}stop(){return this.#y?.interrupt()}answer(e,t){let o={msg_type:"input_request",msg_id:e.id};this.#y?.sendInputReply({status:"ok",value:t},o)}#m(){for(let e of(this.#f(),this.#y?.anyMessage.connect((e,{msg:t,direction:o})=>{e===this.#y&&("recv"===o&&"iopub"===t.channel?this.#w(t):"execute_request"===t.header.msg_type&&this.#b(e=>e.id===t.metadata.cellId))}),this.#x))for(let{request:t}of i.e(e))this.#a.set(t,e);this.#y&&this.#a.size&&this.#S().catch(()=>{})}async #S(){this.#d=!0;let e=await this.#y.requestExecute({code:"",silent:!0,user_expressions:{outputs:"__import__('sys').modules['telo_jupyter.notebook.latest'].outputs()"}}).done;this.#d=!1;let t=e.content.user_expressions?.outputs?.data?.["application/json"]??{};for(let e of this.#x)for(let{index:o,request:n}of i.e(e))Object.hasOwn(t,n)&&(i.F(e),e.outputs.set(o,{...i.Z,data:t[n]}))}#w({header:e,parent_header:t,content:o}){let s=e.msg_type,r="update_display_data"===s&&o.data["application/vnd.telo.status+json"];if(r)this.#k(r,t.session!==this.#y.clientId);else if("status"===s&&"idle"===o.execution_state)this.#_(e=>e.request===t.msg_id),this.#b((e,o)=>o===t.msg_id);else if(this.#a.has(t.msg_id))!function(e,t,{transient:o,...s}){let r=i.e(e).at(-1);if("update_display_data"===t&&o?.display_id?.startsWith("telo-draft")){let t={...s,output_type:"display_data"};r?e.outputs.set(r.index,t):e.outputs.add(t)}else n.includes(t)&&!s.data?.[i.R]&&e.outputs.add({...s,output_type:t})}(this.#a.get(t.msg_id),s,o);else if(this.views.size&&["comm_open","comm_msg"].includes(s)){let e=`IPY_MODEL_${o.comm_id}`;this.#c.set(e,{...this.#c.get(e),...o.data?.state})}}#k(e,t){let o=this.#v(e.cell);e.running&&!this.views.has(e.view)&&o&&t&&this.#d&&(this.#a.has(e.request)||(this.#a.set(e.request,o),o.outputs.clear()),i.F(o),o.executionState="running"),this.views.set(e.view,e),this.#_(e=>!e.running)}#_(e){let t=this.views.size;[...this.views.values()].filter(e).forEach(({view:e})=>this.views.delete(e)),this.views.size||this.#c.clear(),t&&this.listeners.forEach(e=>e())}#b(e){for(let[t,o]of this.#a)e(o,t)&&(this.#a.delete(t),o.executionState="idle")}#C(){return[...this.views.values()].map(e=>this.#v(e.cell)).filter(Boolean)}#h(){this.#C().forEach(e=>i.M(e,this.#c))}#f(){this.#h(),this.#C().forEach(i.F),this.#_(()=>!0),this.#b(()=>!0),this.#d=!1}get #j(){return`telo-jupyter:running:${this.#u.path}`}#p(){this.#h();let e=this.#C().map(e=>[this.#x.indexOf(e),e.toJSON()]);e.length&&!this.#u.model.collaborative&&sessionStorage.setItem(this.#j,JSON.stringify(e))}#g(){let e=JSON.parse(sessionStorage.getItem(this.#j)??"[]");sessionStorage.removeItem(this.#j);let t=this.#u.model.sharedModel;for(let[o,n]of e){if(!this.#v(n.id)){let e={cell_type:"code",id:n.id,metadata:n.metadata};t.insertCell(Math.min(o,t.cells.length),e)}let e=this.#v(n.id);e.sharedModel.setSource(n.source),e.outputs.clear(),n.outputs.forEach(t=>e.outputs.add(t)),i.F(e)}}}})},28(e,t,o){let i=/^([ \t]*(?:(?:[\w., ]|\[[^\]\n]*\])+=[ \t]*)?)(%(?:ai_(?:text|stream|agent|map|fix)|telo)\b.*)/gm,n=/"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\.|[{}]/g,s=/(?:\$\{\{.*?\}\}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\([^)]*\)|\[[^\]]*\]|\S)+/g,r=/^(--[A-Za-z][\w-]*|-o)(=|$)/,l=["--raw","--dry-run","--code","--fresh","--confidence"],a=/^(true|false|null|~|[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$/i,d=["Literal","QuotedLiteral","BlockLiteralContent"];function*c(e,t,o){let[i,...n]=e.slice(t,o).matchAll(s),a=(e,o)=>[t+e.index,t+e.index+e[0].length,o],d=i[0].endsWith("ai_map")?["name","prose"]:["name"],[c,p,h]=[a(i)[1],!1,!1];for(let t of(yield a(i,"magic"),n)){let o=r.exec(t[0]);if(h)yield*u(e,c,a(t)[1],p,"value"),h=!1;else if(o||"--"===t[0])yield a(t,"option"),p||="--raw"===t[0],h=o?.[2]===""&&!l.includes(t[0]);else if(d.length)yield a(t,d.shift());else break;if(c=a(t)[1],"--"===t[0])break}return yield*u(e,c,o,p),p}function*u(e,t,o,i,n="prose"){for(let s of i?[]:p(e,t,o))yield[t,s[0],n],yield s,t=s[1];yield[t,o,n]}function*p(e,t,o){let i=e.slice(t,o);for(let e=i.indexOf("${{");e>=0;){let o=function(e,t){let o=0;for(let{0:i,index:s}of(n.lastIndex=t,e.matchAll(n))){if("}"===i&&0===o&&"}"===e[s+1])return s+2;o=Math.max(0,o+("{"===i)-("}"===i))}return null}(i,e+3);yield[t+e,t+(o??e+3),"expression"],e=o?i.indexOf("${{",o):-1}}o.d(t,{},{H:function(e,t){let o=e.indexOf("%%telo"),i=[[o,o+6,"magic"]],n=null;return t.iterate({enter({name:t,from:o,to:s,node:r}){if("Tag"===t)n=e.slice(o,s),i.push([o,s,"tag"]);else if("DirectiveEnd"===t)i.push([o,s,"magic"]);else if(d.includes(t)){let t="Tagged"===r.parent.name||r.parent.parent?.name==="Tagged",o=/Sequence|Mapping/.test(r.parent.name);i.push(...function(e,{name:t,from:o,to:i,parent:n},s){return"Key"===n.name?[[o,i,"key"]]:"!ref"===s||"!cel"===s?[[o,i,"!ref"===s?"name":"expression"]]:"Literal"===t&&a.test(e.slice(o,i))?[[o,i,"number"]]:"!literal"===s?[]:p(e,o,i)}(e,r,t&&!o?n:null))}}}),i},Y:function*(e){let t=e.indexOf("%%"),o=(e+"\n").indexOf("\n",t),i=yield*c(e,t,o);yield*i?[]:p(e,o,e.length)},l:function(e){return e.slice(e.lastIndexOf("\n")+1).search(i)>=0},w:function*(e,t){for(let o of e.matchAll(i)){let i=o.index+o[1].length;t.resolveInner(i,1).name.endsWith("String")||(yield*c(e,i,i+o[2].length))}}})}}]);